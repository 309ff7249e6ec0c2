//! Versions of Kubernetes, and the features that podberth needs a recent one for.

use std::fmt;

/// The 34 of `v1.34.3-eks-a1b2c3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minor(pub u32);

/// Something that is missing from older clusters, or is off there by default.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// A webhook's `matchConditions`, which the base install has.
    MatchConditions,
    /// It confines the rights of `components/split`.
    ValidatingAdmissionPolicy,
    SchedulingGates,
    /// A spread's `matchLabelKeys`, `minDomains`, `nodeAffinityPolicy` or `nodeTaintsPolicy`.
    SpreadOptions,
    /// A pod affinity's `matchLabelKeys` or `mismatchLabelKeys`.
    PodAffinityLabelKeys,
}

impl Minor {
    /// Reads the `gitVersion` that `/version` gives.
    pub fn parse(git_version: &str) -> Option<Self> {
        let rest = git_version.strip_prefix("v1.")?;
        let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        digits.parse().ok().map(Self)
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

impl Feature {
    pub fn since(self) -> Minor {
        match self {
            Self::SchedulingGates | Self::SpreadOptions => Minor(27),
            Self::MatchConditions => Minor(28),
            Self::ValidatingAdmissionPolicy => Minor(30),
            Self::PodAffinityLabelKeys => Minor(31),
        }
    }

    /// What happens on an older cluster.
    pub fn without_it(self) -> &'static str {
        match self {
            Self::MatchConditions => "part of the install is refused",
            Self::ValidatingAdmissionPolicy => {
                "nothing confines the right to patch and delete pods; remove components/split and split-fallback"
            }
            Self::SchedulingGates => "the API server drops scheduling gates without a word",
            Self::SpreadOptions => {
                "the API server may drop a spread's matchLabelKeys, minDomains and node policies without a word"
            }
            Self::PodAffinityLabelKeys => {
                "the API server drops a pod affinity's matchLabelKeys and mismatchLabelKeys without a word"
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Minor;

    #[test]
    fn a_providers_suffix_is_passed_over() {
        for version in [
            "v1.30.4",
            "v1.30.4-eks-a737599",
            "v1.30.5-gke.1014001",
            "v1.30.2+k3s1",
            "v1.30+",
        ] {
            assert_eq!(Minor::parse(version), Some(Minor(30)));
        }
        assert_eq!(Minor::parse("v0.0.0-master"), None);
    }
}
