//! The kinds of object that podberth knows, each by its group and name.

const CLUSTER_API: &str = "cluster.x-k8s.io/v1beta1";
const RESOURCE_API: &str = "resource.k8s.io/v1";
const REGISTRATION_API: &str = "admissionregistration.k8s.io/v1";

/// A kind that podberth reads or writes. Another project's `Node` or `Job` is none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pod,
    Namespace,
    Node,
    PriorityClass,
    RuntimeClass,
    Claim,
    Volume,
    StorageClass,
    CsiNode,
    VolumeAttachment,
    LimitRange,
    ResourceQuota,
    DisruptionBudget,
    Event,
    Service,
    ServiceAccount,
    /// A HorizontalPodAutoscaler.
    Autoscaler,
    CsiDriver,
    StorageCapacity,
    DeviceClass,
    ResourceSlice,
    ResourceClaim,
    ResourceClaimTemplate,
    DeviceTaintRule,
    ValidatingPolicy,
    ValidatingPolicyBinding,
    MutatingPolicy,
    /// Karpenter's NodePool.
    NodePool,
    MachineDeployment,
    MachineSet,
    MachinePool,
    MutatingRegistration,
    ValidatingRegistration,
    Workload(WorkloadKind),
    KeptnWorkload,
    KeptnAppCreationRequest,
}

/// A kind of object that makes pods, itself or through another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadKind {
    ReplicaSet,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    Rollout,
    ReplicationController,
}

/// What the API calls a kind.
#[derive(Clone, Copy)]
pub struct ApiNames {
    pub kind: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
}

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
    pub const REGISTRATIONS: [Self; 2] = [Self::MutatingRegistration, Self::ValidatingRegistration];
    /// An old cluster serves none of these.
    pub const ADMISSION_POLICIES: [Self; 3] = [
        Self::ValidatingPolicy,
        Self::ValidatingPolicyBinding,
        Self::MutatingPolicy,
    ];
    const NOT_WORKLOADS: [Self; 30] = [
        Self::Service,
        Self::ServiceAccount,
        Self::Autoscaler,
        Self::CsiDriver,
        Self::StorageCapacity,
        Self::ValidatingPolicy,
        Self::ValidatingPolicyBinding,
        Self::MutatingPolicy,
        Self::Event,
        Self::CsiNode,
        Self::VolumeAttachment,
        Self::LimitRange,
        Self::ResourceQuota,
        Self::DisruptionBudget,
        Self::Claim,
        Self::Volume,
        Self::StorageClass,
        Self::NodePool,
        Self::MachineDeployment,
        Self::MachineSet,
        Self::MachinePool,
        Self::MutatingRegistration,
        Self::ValidatingRegistration,
        Self::Pod,
        Self::Namespace,
        Self::Node,
        Self::PriorityClass,
        Self::RuntimeClass,
        Self::KeptnWorkload,
        Self::KeptnAppCreationRequest,
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::NOT_WORKLOADS
            .into_iter()
            .chain(Self::DEVICES)
            .chain(WorkloadKind::ALL.map(Self::Workload))
    }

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

    pub fn api(self) -> ApiNames {
        let (kind, api_version, plural) = match self {
            Self::Pod => ("Pod", "v1", "pods"),
            Self::Namespace => ("Namespace", "v1", "namespaces"),
            Self::Node => ("Node", "v1", "nodes"),
            Self::PriorityClass => ("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses"),
            Self::RuntimeClass => ("RuntimeClass", "node.k8s.io/v1", "runtimeclasses"),
            Self::Claim => ("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
            Self::Volume => ("PersistentVolume", "v1", "persistentvolumes"),
            Self::StorageClass => ("StorageClass", "storage.k8s.io/v1", "storageclasses"),
            Self::CsiNode => ("CSINode", "storage.k8s.io/v1", "csinodes"),
            Self::VolumeAttachment => {
                ("VolumeAttachment", "storage.k8s.io/v1", "volumeattachments")
            }
            Self::LimitRange => ("LimitRange", "v1", "limitranges"),
            Self::ResourceQuota => ("ResourceQuota", "v1", "resourcequotas"),
            Self::DisruptionBudget => ("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"),
            Self::Event => ("Event", "v1", "events"),
            Self::Service => ("Service", "v1", "services"),
            Self::ServiceAccount => ("ServiceAccount", "v1", "serviceaccounts"),
            Self::Autoscaler => (
                "HorizontalPodAutoscaler",
                "autoscaling/v2",
                "horizontalpodautoscalers",
            ),
            Self::CsiDriver => ("CSIDriver", "storage.k8s.io/v1", "csidrivers"),
            Self::StorageCapacity => (
                "CSIStorageCapacity",
                "storage.k8s.io/v1",
                "csistoragecapacities",
            ),
            Self::ValidatingPolicy => (
                "ValidatingAdmissionPolicy",
                REGISTRATION_API,
                "validatingadmissionpolicies",
            ),
            Self::ValidatingPolicyBinding => (
                "ValidatingAdmissionPolicyBinding",
                REGISTRATION_API,
                "validatingadmissionpolicybindings",
            ),
            Self::MutatingPolicy => (
                "MutatingAdmissionPolicy",
                REGISTRATION_API,
                "mutatingadmissionpolicies",
            ),
            Self::DeviceClass => ("DeviceClass", RESOURCE_API, "deviceclasses"),
            Self::ResourceSlice => ("ResourceSlice", RESOURCE_API, "resourceslices"),
            Self::ResourceClaim => ("ResourceClaim", RESOURCE_API, "resourceclaims"),
            Self::ResourceClaimTemplate => (
                "ResourceClaimTemplate",
                RESOURCE_API,
                "resourceclaimtemplates",
            ),
            Self::DeviceTaintRule => ("DeviceTaintRule", RESOURCE_API, "devicetaintrules"),
            Self::NodePool => ("NodePool", "karpenter.sh/v1", "nodepools"),
            Self::MachineDeployment => ("MachineDeployment", CLUSTER_API, "machinedeployments"),
            Self::MachineSet => ("MachineSet", CLUSTER_API, "machinesets"),
            Self::MachinePool => ("MachinePool", CLUSTER_API, "machinepools"),
            Self::MutatingRegistration => (
                "MutatingWebhookConfiguration",
                REGISTRATION_API,
                "mutatingwebhookconfigurations",
            ),
            Self::ValidatingRegistration => (
                "ValidatingWebhookConfiguration",
                REGISTRATION_API,
                "validatingwebhookconfigurations",
            ),
            Self::Workload(workload) => return workload.api(),
            Self::KeptnWorkload => ("KeptnWorkload", "lifecycle.keptn.sh/v1", "keptnworkloads"),
            Self::KeptnAppCreationRequest => (
                "KeptnAppCreationRequest",
                "lifecycle.keptn.sh/v1",
                "keptnappcreationrequests",
            ),
        };
        ApiNames {
            kind,
            api_version,
            plural,
        }
    }

    pub fn name(self) -> &'static str {
        self.api().kind
    }

    pub fn group(self) -> &'static str {
        group_of(self.api().api_version)
    }

    /// Whether this `apiVersion` is of its group, or is left out.
    pub fn is_in(self, api_version: &str) -> bool {
        api_version.is_empty() || group_of(api_version) == self.group()
    }
}

impl WorkloadKind {
    pub const ALL: [Self; 8] = [
        Self::ReplicaSet,
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::CronJob,
        Self::Rollout,
        Self::ReplicationController,
    ];

    /// The kind with this name, whatever its group.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|workload| workload.name() == name)
    }

    pub fn api(self) -> ApiNames {
        let (kind, api_version, plural) = match self {
            Self::ReplicaSet => ("ReplicaSet", "apps/v1", "replicasets"),
            Self::Deployment => ("Deployment", "apps/v1", "deployments"),
            Self::StatefulSet => ("StatefulSet", "apps/v1", "statefulsets"),
            Self::DaemonSet => ("DaemonSet", "apps/v1", "daemonsets"),
            Self::Job => ("Job", "batch/v1", "jobs"),
            Self::CronJob => ("CronJob", "batch/v1", "cronjobs"),
            Self::Rollout => ("Rollout", "argoproj.io/v1alpha1", "rollouts"),
            Self::ReplicationController => {
                ("ReplicationController", "v1", "replicationcontrollers")
            }
        };
        ApiNames {
            kind,
            api_version,
            plural,
        }
    }

    pub fn name(self) -> &'static str {
        self.api().kind
    }

    /// The kind that it makes its pods through, if it does not own them itself.
    pub fn child(self) -> Option<Self> {
        match self {
            Self::Deployment | Self::Rollout => Some(Self::ReplicaSet),
            Self::CronJob => Some(Self::Job),
            Self::ReplicaSet
            | Self::StatefulSet
            | Self::DaemonSet
            | Self::Job
            | Self::ReplicationController => None,
        }
    }

    /// Where it keeps its pod template.
    pub fn template_path(self) -> &'static [&'static str] {
        if self == Self::CronJob {
            &["spec", "jobTemplate", "spec", "template"]
        } else {
            &["spec", "template"]
        }
    }

    /// Whether an object of one of these kinds could own it. An unknown kind could own anything.
    pub fn could_be_under<'k>(self, mut kinds: impl Iterator<Item = &'k str>) -> bool {
        kinds.any(|kind| Self::named(kind).is_none_or(|parent| parent.child() == Some(self)))
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}
