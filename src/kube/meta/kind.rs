//! The kinds of object that podberth knows, each by its group and name.

const CLUSTER_API: &str = "cluster.x-k8s.io/v1beta1";
const RESOURCE_API: &str = "resource.k8s.io/v1";
const REGISTRATION_API: &str = "admissionregistration.k8s.io/v1";

/// Declares an enum of kinds. Each line has a variant, and its kind, API version and plural.
macro_rules! kinds {
    (
        $(#[$doc:meta])* $name:ident { $($variant:ident: $kind:literal $version:tt $plural:literal,)+ }
        $(and $group:ident($others:ident))?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($variant,)+
            $($group($others),)?
        }

        impl $name {
            /// The kinds that have a line of their own.
            pub const ALL: [Self; [$($kind),+].len()] = [$(Self::$variant),+];

            pub fn api(self) -> ApiNames {
                match self {
                    $(Self::$variant => ApiNames { kind: $kind, api_version: $version, plural: $plural },)+
                    $(Self::$group(other) => other.api(),)?
                }
            }

            pub fn name(self) -> &'static str {
                self.api().kind
            }
        }
    };
}

kinds! {
    /// A kind that podberth reads or writes. Another project's `Node` or `Job` is none of these.
    Kind {
        Pod: "Pod" "v1" "pods",
        Namespace: "Namespace" "v1" "namespaces",
        Node: "Node" "v1" "nodes",
        PriorityClass: "PriorityClass" "scheduling.k8s.io/v1" "priorityclasses",
        RuntimeClass: "RuntimeClass" "node.k8s.io/v1" "runtimeclasses",
        Claim: "PersistentVolumeClaim" "v1" "persistentvolumeclaims",
        Volume: "PersistentVolume" "v1" "persistentvolumes",
        StorageClass: "StorageClass" "storage.k8s.io/v1" "storageclasses",
        CsiNode: "CSINode" "storage.k8s.io/v1" "csinodes",
        VolumeAttachment: "VolumeAttachment" "storage.k8s.io/v1" "volumeattachments",
        LimitRange: "LimitRange" "v1" "limitranges",
        ResourceQuota: "ResourceQuota" "v1" "resourcequotas",
        DisruptionBudget: "PodDisruptionBudget" "policy/v1" "poddisruptionbudgets",
        Event: "Event" "v1" "events",
        Service: "Service" "v1" "services",
        ServiceAccount: "ServiceAccount" "v1" "serviceaccounts",
        Autoscaler: "HorizontalPodAutoscaler" "autoscaling/v2" "horizontalpodautoscalers",
        CsiDriver: "CSIDriver" "storage.k8s.io/v1" "csidrivers",
        StorageCapacity: "CSIStorageCapacity" "storage.k8s.io/v1" "csistoragecapacities",
        DeviceClass: "DeviceClass" RESOURCE_API "deviceclasses",
        ResourceSlice: "ResourceSlice" RESOURCE_API "resourceslices",
        ResourceClaim: "ResourceClaim" RESOURCE_API "resourceclaims",
        ResourceClaimTemplate: "ResourceClaimTemplate" RESOURCE_API "resourceclaimtemplates",
        DeviceTaintRule: "DeviceTaintRule" RESOURCE_API "devicetaintrules",
        ValidatingPolicy: "ValidatingAdmissionPolicy" REGISTRATION_API "validatingadmissionpolicies",
        ValidatingPolicyBinding: "ValidatingAdmissionPolicyBinding" REGISTRATION_API "validatingadmissionpolicybindings",
        MutatingPolicy: "MutatingAdmissionPolicy" REGISTRATION_API "mutatingadmissionpolicies",
        NodePool: "NodePool" "karpenter.sh/v1" "nodepools",
        MachineDeployment: "MachineDeployment" CLUSTER_API "machinedeployments",
        MachineSet: "MachineSet" CLUSTER_API "machinesets",
        MachinePool: "MachinePool" CLUSTER_API "machinepools",
        MutatingRegistration: "MutatingWebhookConfiguration" REGISTRATION_API "mutatingwebhookconfigurations",
        ValidatingRegistration: "ValidatingWebhookConfiguration" REGISTRATION_API "validatingwebhookconfigurations",
        KeptnWorkload: "KeptnWorkload" "lifecycle.keptn.sh/v1" "keptnworkloads",
        KeptnAppCreationRequest: "KeptnAppCreationRequest" "lifecycle.keptn.sh/v1" "keptnappcreationrequests",
    }
    and Workload(WorkloadKind)
}

kinds! {
    /// A kind of object that makes pods, itself or through another.
    WorkloadKind {
        ReplicaSet: "ReplicaSet" "apps/v1" "replicasets",
        Deployment: "Deployment" "apps/v1" "deployments",
        StatefulSet: "StatefulSet" "apps/v1" "statefulsets",
        DaemonSet: "DaemonSet" "apps/v1" "daemonsets",
        Job: "Job" "batch/v1" "jobs",
        CronJob: "CronJob" "batch/v1" "cronjobs",
        Rollout: "Rollout" "argoproj.io/v1alpha1" "rollouts",
        ReplicationController: "ReplicationController" "v1" "replicationcontrollers",
    }
}

/// What the API calls a kind.
#[derive(Clone, Copy)]
pub struct ApiNames {
    pub kind: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const REGISTRATIONS: [Self; 2] = [Self::MutatingRegistration, Self::ValidatingRegistration];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL
            .into_iter()
            .chain(WorkloadKind::ALL.map(Self::Workload))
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
    /// The kind with this name, whatever its group.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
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

pub(super) fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}
