//! Tolerations and taints, in the scheduler's meaning.

use std::fmt;

use crate::document::View::{self, Integer, Text};
use crate::document::{Invalid, Json, quoted, require};
use crate::kube::meta::syntax;

/// The API server lets a pod stay this long on a node that is lost, unless it is set otherwise.
pub const DEFAULT_SECONDS: i64 = 300;

/// The two that the API server adds to a pod that does not tolerate those taints.
pub fn defaults(seconds: i64) -> [Toleration<'static>; 2] {
    [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ]
    .map(|key| Toleration {
        seconds: Some(seconds),
        ..Toleration::exists(key, "NoExecute")
    })
}

pub const MEMORY_PRESSURE: Toleration<'static> =
    Toleration::exists("node.kubernetes.io/memory-pressure", "NoSchedule");

/// What the DaemonSet controller adds to its pods, and to those on the host's network.
pub const DAEMON: [Toleration<'static>; 6] = [
    Toleration::exists("node.kubernetes.io/not-ready", "NoExecute"),
    Toleration::exists("node.kubernetes.io/unreachable", "NoExecute"),
    Toleration::exists("node.kubernetes.io/disk-pressure", "NoSchedule"),
    MEMORY_PRESSURE,
    Toleration::exists("node.kubernetes.io/pid-pressure", "NoSchedule"),
    Toleration::exists("node.kubernetes.io/unschedulable", "NoSchedule"),
];
pub const HOST_NETWORK_DAEMON: Toleration<'static> =
    Toleration::exists("node.kubernetes.io/network-unavailable", "NoSchedule");

pub const EFFECTS: [&str; 4] = ["NoSchedule", "PreferNoSchedule", "NoExecute", ""];

/// An omitted field is the empty string. Equality is on all five fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Toleration<'t> {
    pub key: &'t str,
    pub operator: &'t str,
    pub value: &'t str,
    pub effect: &'t str,
    pub seconds: Option<i64>,
}

/// What a node asks pods to tolerate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taint<'t> {
    pub key: &'t str,
    pub value: &'t str,
    pub effect: &'t str,
}

impl<'t> Taint<'t> {
    pub fn of(json: &'t Json) -> Self {
        let Toleration {
            key, value, effect, ..
        } = Toleration::of(json);
        Self { key, value, effect }
    }
}

impl<'t> Toleration<'t> {
    pub fn of(json: &'t Json) -> Self {
        let mut toleration = Self::default();
        for (name, value) in json.entries() {
            let text = value.as_str().unwrap_or_default();
            match &**name {
                "key" => toleration.key = text,
                "operator" => toleration.operator = text,
                "value" => toleration.value = text,
                "effect" => toleration.effect = text,
                "tolerationSeconds" => toleration.seconds = value.as_i64(),
                _ => {}
            }
        }
        toleration
    }

    pub fn view() -> View {
        View::open([
            ("key", Text),
            ("operator", Text),
            ("value", Text),
            ("effect", Text),
            ("tolerationSeconds", Integer),
        ])
    }

    pub const fn exists(key: &'t str, effect: &'t str) -> Self {
        Self {
            key,
            operator: "Exists",
            value: "",
            effect,
            seconds: None,
        }
    }

    pub const fn equal(key: &'t str, value: &'t str, effect: &'t str) -> Self {
        Self {
            key,
            operator: "Equal",
            value,
            effect,
            seconds: None,
        }
    }

    /// With empty fields left out, as the API server writes it.
    pub fn to_json(self) -> Json<'static> {
        let fields = [
            ("key", self.key),
            ("operator", self.operator),
            ("value", self.value),
            ("effect", self.effect),
        ];
        let texts = fields.into_iter().filter(|(_, text)| !text.is_empty());
        let seconds = self
            .seconds
            .map(|seconds| ("tolerationSeconds", seconds.into()));
        Json::object(
            texts
                .map(|(name, text)| (name, text.to_owned().into()))
                .chain(seconds),
        )
    }

    pub fn tolerates(self, taint: Taint) -> bool {
        let numbers = || {
            Some((
                taint.value.parse::<i64>().ok()?,
                self.value.parse::<i64>().ok()?,
            ))
        };
        let value_fits = match self.operator {
            "" | "Equal" => self.value == taint.value,
            "Exists" => true,
            "Gt" => numbers().is_some_and(|(taint, bound)| taint > bound),
            "Lt" => numbers().is_some_and(|(taint, bound)| taint < bound),
            _ => false,
        };
        value_fits && self.reaches_key(taint.key) && self.reaches_effect(taint.effect)
    }

    pub fn reaches_key(self, key: &str) -> bool {
        self.key.is_empty() || self.key == key
    }

    pub fn reaches_effect(self, effect: &str) -> bool {
        self.effect.is_empty() || self.effect == effect
    }

    /// The one value it tolerates, if it is held to one.
    pub fn only_value(self) -> Option<&'t str> {
        matches!(self.operator, "" | "Equal").then_some(self.value)
    }

    /// Fills in `Equal` where there is no operator.
    pub fn normalised(self) -> Self {
        let operator = if self.operator.is_empty() {
            "Equal"
        } else {
            self.operator
        };
        Self { operator, ..self }
    }

    /// Whether `later`, placed after it, would never decide when the pod is evicted, and would have
    /// decided otherwise. Eviction heeds only the first toleration that matches.
    pub fn hides(self, later: Toleration) -> bool {
        let this = self.normalised();
        let later = later.normalised();
        let has_its_values = this.operator == "Exists"
            || (this.operator, this.value) == (later.operator, later.value);
        this.seconds != later.seconds
            && has_its_values
            && this.reaches_key(later.key)
            && this.reaches_effect("NoExecute")
            && later.reaches_effect("NoExecute")
    }

    /// Whether it says how long the pod stays on a node that is lost.
    pub fn is_eviction_delay(self) -> bool {
        self.effect == "NoExecute" && defaults(0).iter().any(|default| default.key == self.key)
    }

    pub fn without_seconds(self) -> Self {
        Self {
            seconds: None,
            ..self.normalised()
        }
    }

    /// Whether it tolerates all that `other` does, for as long, as PodTolerationRestriction judges it.
    pub fn covers(self, other: Toleration) -> bool {
        let lasts = match self.seconds {
            Some(seconds) if self.effect == "NoExecute" => {
                other.seconds.is_some_and(|other| other <= seconds)
            }
            _ => true,
        };
        let value_fits = match self.operator {
            "" | "Equal" => other.operator == "Equal" && other.value == self.value,
            operator => operator == "Exists",
        };
        let key_fits = self.key == other.key || (self.key.is_empty() && self.operator == "Exists");
        self == other || (key_fits && self.reaches_effect(other.effect) && lasts && value_fits)
    }

    /// Why the API server would refuse a pod that has it.
    pub fn validate(self) -> Result<(), Invalid> {
        if self.key.is_empty() {
            require(self.operator == "Exists", || {
                "a toleration with no key needs operator: Exists".to_owned()
            })?;
        } else {
            syntax::label_key(self.key)?;
        }
        match self.operator {
            "" | "Equal" => syntax::label_value(self.value)?,
            "Exists" => require(self.value.is_empty(), || {
                "operator: Exists takes no value".to_owned()
            })?,
            "Gt" | "Lt" => {
                let is_plain = self
                    .value
                    .parse::<i64>()
                    .is_ok_and(|number| number.to_string() == self.value);
                require(is_plain, || {
                    format!(
                        "operator: {} needs an integer, not {}",
                        self.operator,
                        quoted(self.value)
                    )
                })?;
            }
            other => {
                return Err(Invalid(format!(
                    "{} is not a toleration operator",
                    quoted(other)
                )));
            }
        }
        require(EFFECTS.contains(&self.effect), || {
            format!("{} is not a taint effect", quoted(self.effect))
        })?;
        require(self.seconds.is_none() || self.effect == "NoExecute", || {
            "tolerationSeconds needs effect: NoExecute".to_owned()
        })
    }
}

/// As `kubectl describe` shows it, with `*` for any key or value.
impl fmt::Display for Toleration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = if self.key.is_empty() { "*" } else { self.key };
        let value = match self.operator {
            "Exists" => "=*".to_owned(),
            "Gt" => format!(">{}", self.value),
            "Lt" => format!("<{}", self.value),
            _ => format!("={}", self.value),
        };
        let effect = if self.effect.is_empty() {
            String::new()
        } else {
            format!(":{}", self.effect)
        };
        let seconds = self
            .seconds
            .map(|seconds| format!(" for {seconds}s"))
            .unwrap_or_default();
        format!("{key}{value}{effect}{seconds}")
            .escape_debug()
            .fmt(f)
    }
}

/// As `kubectl taint` spells it.
impl fmt::Display for Taint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        format!("{}{equals}{}:{}", self.key, self.value, self.effect)
            .escape_debug()
            .fmt(f)
    }
}
