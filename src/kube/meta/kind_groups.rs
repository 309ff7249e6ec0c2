//! The groups of kinds that the commands read together.

use super::kind::{Kind, group_of};

impl Kind {
    /// The kinds from which an autoscaler can make a node.
    pub const NODE_GROUPS: [Self; 4] = [
        Self::NodePool,
        Self::MachineDeployment,
        Self::MachineSet,
        Self::MachinePool,
    ];

    /// The kinds that matter only to a pod with a claim.
    pub const STORAGE: [Self; 7] = [
        Self::CsiDriver,
        Self::StorageCapacity,
        Self::Claim,
        Self::Volume,
        Self::StorageClass,
        Self::CsiNode,
        Self::VolumeAttachment,
    ];

    /// The kinds that matter only to a pod that asks for devices.
    pub const DEVICES: [Self; 5] = [
        Self::DeviceClass,
        Self::ResourceSlice,
        Self::ResourceClaim,
        Self::ResourceClaimTemplate,
        Self::DeviceTaintRule,
    ];

    pub const DEVICE_CLAIMS: [Self; 2] = [Self::ResourceClaim, Self::ResourceClaimTemplate];

    /// An old cluster serves none of these.
    pub const ADMISSION_POLICIES: [Self; 3] = [
        Self::ValidatingPolicy,
        Self::ValidatingPolicyBinding,
        Self::MutatingPolicy,
    ];

    /// A custom resource's group has a dot. So with any other `apiVersion`, or with none, as in a
    /// hand-written file, the name settles it.
    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        let kind = Self::all().find(|kind| kind.name() == name)?;
        let group = group_of(api_version);
        if group == kind.group() || !group.contains('.') {
            Some(kind)
        } else {
            None
        }
    }
}
