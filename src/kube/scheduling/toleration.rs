//! Tolerations and taints, in the scheduler's meaning.

use std::fmt;

use crate::document::View::{self, Integer, Text};
use crate::document::{Invalid, Json, invalid, is_not, quoted, require, require_is};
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
        let number = |text: &str| text.parse::<i64>().ok();
        let numbers = || number(taint.value).zip(number(self.value));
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
    pub fn normalised(mut self) -> Self {
        if self.operator.is_empty() {
            self.operator = "Equal";
        }
        self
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
        let (operator, value, effect) = (self.operator, self.value, self.effect);
        if !self.key.is_empty() {
            syntax::label_key(self.key)?;
        } else if operator != "Exists" {
            return invalid("a toleration with no key needs operator: Exists");
        }
        let is_integer = || value.parse::<i64>().is_ok_and(|it| it.to_string() == value);
        match operator {
            "" | "Equal" => syntax::label_value(value)?,
            "Exists" if !value.is_empty() => return invalid("operator: Exists takes no value"),
            "Exists" => {}
            "Gt" | "Lt" => require(is_integer(), || {
                let found = quoted(value);
                format!("operator: {operator} needs an integer, not {found}")
            })?,
            other => return Err(is_not(other, "a toleration operator")),
        }
        require_is(EFFECTS.contains(&effect), effect, "a taint effect")?;
        if self.seconds.is_some() && effect != "NoExecute" {
            return invalid("tolerationSeconds needs effect: NoExecute");
        }
        Ok(())
    }
}

/// As `kubectl describe` shows it, with `*` for any key or value.
impl fmt::Display for Toleration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = if self.key.is_empty() { "*" } else { self.key };
        let mut text = match self.operator {
            "Exists" => format!("{key}=*"),
            "Gt" => format!("{key}>{}", self.value),
            "Lt" => format!("{key}<{}", self.value),
            _ => format!("{key}={}", self.value),
        };
        if !self.effect.is_empty() {
            text += &format!(":{}", self.effect);
        }
        text.extend(self.seconds.map(|seconds| format!(" for {seconds}s")));
        text.escape_debug().fmt(f)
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
