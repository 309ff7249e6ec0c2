//! The policy that an install runs: what its Deployment's arguments name, in the ConfigMaps that it mounts.

use std::cell::{Cell, RefCell};
use std::path::Path;

use crate::cli::output::{CommandError, usage};
use crate::cluster::{Client, address};
use crate::config::origins::{self, Origin};
use crate::controller::closed_pools::ClosedPoolsMap;
use crate::document::{self, Json};
use crate::kube::admission::registration::{DEFAULT_NAME, Hook};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::objects::Manifest;
use crate::policy::POLICY_CONFIG_MAP;
use crate::policy::load::{PolicyFile, Source};
use crate::preview::snapshot::redact::redact;
use crate::split::CLOSED_KEY;

/// The flags of `serve` that the commands go by.
const RECORDED_FLAGS: [&str; 4] = ["--policy", "--preset", "--split", "--split-fallback"];
const DEPLOYMENT: Kind = Kind::Workload(WorkloadKind::Deployment);

/// Policies, and the Deployment that runs them if that is known.
pub struct Install {
    pub sources: Vec<Source>,
    pub deployment: Option<Json<'static>>,
    /// The ConfigMaps that the sources were found in.
    config_maps: Vec<Json<'static>>,
}

/// What a cluster, or its snapshot, says of podberth.
pub enum Installed {
    Found(Install),
    Absent,
    /// The user may not read it, or it keeps its policy where no command can.
    Unreadable(String),
}

/// Gives the ConfigMap of this name.
type ConfigMaps<'c> = &'c dyn Fn(&str) -> Result<Option<Json<'static>>, CommandError>;

impl Installed {
    pub fn in_cluster(client: &Client) -> Result<Self, CommandError> {
        // What is wrong with the install, or is forbidden, is a finding. An API server that fails is not.
        let has_failed = Cell::new(false);
        let get = |path: String| match client.read_object(&path) {
            Ok(found) => Ok(found),
            Err(error) if error.is_forbidden() => Err(error.into()),
            Err(error) => {
                has_failed.set(true);
                Err(format!("the installed policy cannot be read: {error}").into())
            }
        };
        match Install::in_cluster(get) {
            Ok(install) => Ok(install.map_or(Self::Absent, Self::Found)),
            Err(error) if has_failed.get() => Err(error),
            Err(CommandError(why)) => Ok(Self::Unreadable(why)),
        }
    }

    /// From what `record` has made.
    pub fn in_snapshot(record: &Json<'static>) -> Result<Self, CommandError> {
        if let Some(why) = record.get("unreadable").as_str() {
            return Ok(Self::Unreadable(why.to_owned()));
        }
        let config_maps = |name: &str| {
            let mut all = record.get("configMaps").items().iter();
            Ok(all
                .find(|it| it.get("metadata").text("name") == name)
                .cloned())
        };
        let deployment = Some(record.get("deployment").clone()).filter(|it| !it.is_null());
        Ok(Install::of(deployment, &config_maps)?.map_or(Self::Absent, Self::Found))
    }

    /// For a snapshot. Of the Deployment's arguments, it keeps only those that a command reads.
    pub fn record(self) -> Json<'static> {
        let install = match self {
            Self::Found(install) => install,
            Self::Absent => return Json::Null,
            Self::Unreadable(why) => return Json::object([("unreadable", why.into())]),
        };
        let mut deployment = install.deployment.unwrap_or_default();
        let path = ["spec", "template", "spec", "containers"];
        let mut kept = Vec::new();
        let mut is_recorded = false;
        for word in deployment.at(&path).items().iter().take(1).flat_map(words) {
            if word.starts_with("--") {
                is_recorded = RECORDED_FLAGS.contains(&word);
            }
            if is_recorded {
                kept.push(word.to_owned());
            }
        }
        let mut config_maps = Json::Array(install.config_maps);
        redact(&mut config_maps);
        redact(&mut deployment);
        if let Some([container, ..]) = deployment.at_mut(&path).map(Json::items_mut) {
            container.set("args", Json::array(kept));
        }
        Json::object([("deployment", deployment), ("configMaps", config_maps)])
    }

    /// The `data` of the ConfigMap of closed pools, or else `forbidden` with the reason.
    pub fn closed_pools(&self, client: &Client) -> Result<Json<'static>, CommandError> {
        let name = match self {
            Self::Found(install) if install.lacks("--split-fallback") => return Ok(Json::Null),
            Self::Found(install) => install.split_fallback(),
            Self::Absent | Self::Unreadable(_) => None,
        };
        let name = name.unwrap_or(format!("{DEFAULT_NAME}/{DEFAULT_CLOSED_POOLS}"));
        match client.read_object(&ClosedPoolsMap::new(&name, client).path) {
            Ok(map) => Ok(map
                .unwrap_or_default()
                .get("data")
                .get(CLOSED_KEY)
                .clone()
                .under(&[CLOSED_KEY])),
            Err(error) if error.is_forbidden() => {
                Ok(Json::from(error.to_string()).under(&["forbidden"]))
            }
            Err(error) => Err(CommandError(format!(
                "the closed pools cannot be read: {error}"
            ))),
        }
    }

    pub fn found(self) -> Option<Install> {
        match self {
            Self::Found(install) => Some(install),
            Self::Absent | Self::Unreadable(_) => None,
        }
    }
}

impl Install {
    /// `None` if podberth is not installed.
    fn in_cluster(
        get: impl Fn(String) -> Result<Option<Json<'static>>, CommandError>,
    ) -> Result<Option<Self>, CommandError> {
        let registration =
            get(address::of(Kind::MutatingRegistration, "", DEFAULT_NAME))?.unwrap_or_default();
        let hooks = Hook::all_in(&registration);
        let namespace = hooks
            .iter()
            .map(|hook| &*hook.namespace)
            .find(|it| !it.is_empty())
            .unwrap_or(DEFAULT_NAME);
        let config_maps = |name: &str| get(address::path("v1", namespace, "configmaps", name));
        let deployment = get(address::of(DEPLOYMENT, namespace, DEFAULT_NAME))?;
        Self::of(deployment, &config_maps)
    }

    fn of(
        deployment: Option<Json<'static>>,
        config_maps: ConfigMaps,
    ) -> Result<Option<Self>, CommandError> {
        if let Some(deployment) = deployment {
            return Self::run_by(deployment, config_maps).map(Some);
        }
        Ok(config_maps(POLICY_CONFIG_MAP)?.map(|map| Self {
            sources: directory(POLICY_CONFIG_MAP, &map),
            deployment: None,
            config_maps: vec![map],
        }))
    }

    /// Where one of the sources is a whole rendered install, it brings the presets of its Deployment.
    pub fn among(sources: Vec<Source>) -> Result<Self, CommandError> {
        let mut all = Self {
            sources: Vec::new(),
            deployment: None,
            config_maps: Vec::new(),
        };
        for source in sources {
            let Some(install) = Self::rendered_in(&source)? else {
                all.sources.push(source);
                continue;
            };
            all.sources.extend(install.sources);
            all.deployment = install.deployment;
        }
        Ok(all)
    }

    /// The value of one of `serve`'s flags, which is empty for one that takes none.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let containers = self
            .deployment
            .as_ref()?
            .at(&["spec", "template", "spec", "containers"]);
        let mut words = words(containers.items().first()?).skip_while(|word| *word != name);
        words.next()?;
        Some(
            words
                .next()
                .filter(|word| !word.starts_with("--"))
                .unwrap_or_default(),
        )
    }

    /// The ConfigMap of closed pools, as `NS/NAME`.
    pub fn split_fallback(&self) -> Option<String> {
        let name = self.flag("--split-fallback")?;
        let namespace = self.deployment.as_ref()?.get("metadata").text("namespace");
        Some(if name.contains('/') {
            name.to_owned()
        } else {
            format!("{namespace}/{name}")
        })
    }

    /// Whether it is known to run without a flag.
    pub fn lacks(&self, name: &str) -> bool {
        self.deployment.is_some() && self.flag(name).is_none()
    }

    fn rendered_in(source: &Source) -> Result<Option<Self>, CommandError> {
        let Source::Policy(file) = source else {
            return Ok(None);
        };
        // The loader reports what is malformed.
        let text = document::decode(&file.bytes)
            .ok()
            .filter(|text| text.contains("containers"));
        let stream = text
            .and_then(|text| document::parse(&text).ok())
            .unwrap_or_default();
        let find = |kind: &str, name: &str| {
            let mut objects = stream.iter().flat_map(Manifest::all_in);
            objects
                .find(|it| it.kind_name == kind && it.name() == name)
                .map(|it| it.node.to_json())
        };
        let deployment = find(DEPLOYMENT.name(), DEFAULT_NAME);
        deployment
            .map(|it| Self::run_by(it, &|name| Ok(find("ConfigMap", name))))
            .transpose()
    }

    fn run_by(deployment: Json<'static>, config_maps: ConfigMaps) -> Result<Self, CommandError> {
        let used = RefCell::new(Vec::new());
        let config_maps = &|name: &str| {
            let map = config_maps(name)?;
            used.borrow_mut().extend(map.clone());
            Ok(map)
        };
        let spec = deployment.at(&["spec", "template", "spec"]);
        let container = spec
            .get("containers")
            .items()
            .first()
            .cloned()
            .unwrap_or_default();
        let mut words = words(&container);
        let mut sources = Vec::new();
        while let Some(word) = words.next() {
            let origin = match word {
                "--policy" => Origin::Policy(words.next().unwrap_or_default().into()),
                "--preset" => Origin::preset(words.next().unwrap_or_default())?,
                _ => continue,
            };
            match origin {
                Origin::Preset(preset, None) => sources.push(Source::Preset(preset, None)),
                Origin::Policy(ref path) | Origin::Preset(_, Some(ref path)) => {
                    sources.extend(mounted(&origin, path, spec, &container, config_maps)?)
                }
            }
        }
        drop(words);
        Ok(Self {
            sources,
            deployment: Some(deployment),
            config_maps: used.take(),
        })
    }
}

/// The container's arguments, with each `--flag=value` as two.
fn words<'c>(container: &'c Json) -> impl Iterator<Item = &'c str> {
    container
        .get("args")
        .strings()
        .flat_map(|word| match word.split_once('=') {
            Some((flag, value)) if flag.starts_with("--") => vec![flag, value],
            Some(_) | None => vec![word],
        })
}

/// What the origin would read at this path of the container.
fn mounted(
    origin: &Origin,
    path: &Path,
    spec: &Json,
    container: &Json,
    config_maps: ConfigMaps,
) -> Result<Vec<Source>, CommandError> {
    for mount in container.get("volumeMounts").items() {
        let Ok(below) = path.strip_prefix(mount.text("mountPath")) else {
            continue;
        };
        let volume = spec
            .get("volumes")
            .items()
            .iter()
            .find(|volume| volume.text("name") == mount.text("name"));
        let name = volume.map_or("", |volume| volume.get("configMap").text("name"));
        let Some(map) = Some(name)
            .filter(|name| !name.is_empty())
            .map(config_maps)
            .transpose()?
            .flatten()
        else {
            continue;
        };
        let key = Path::new(mount.text("subPath")).join(below);
        if key.as_os_str().is_empty() {
            return Ok(directory(name, &map));
        }
        if let Some(file) = origins::files_of(&map)
            .into_iter()
            .find(|file| Path::new(&file.name) == key)
        {
            return Ok(vec![match origin {
                Origin::Policy(_) => Source::Policy(file),
                Origin::Preset(preset, _) => Source::Preset(*preset, Some(file)),
            }]);
        }
    }
    Err(usage(format!(
        "the install reads {}, which is in no ConfigMap that can be found; give --policy",
        path.display()
    )))
}

fn directory(map_name: &str, map: &Json) -> Vec<Source> {
    let named = |file: PolicyFile| PolicyFile {
        name: format!("{map_name}/{}", file.name),
        ..file
    };
    origins::files_of(map)
        .into_iter()
        .map(named)
        .map(origins::in_directory)
        .collect()
}

/// The name that components/split-fallback gives the ConfigMap of closed pools.
const DEFAULT_CLOSED_POOLS: &str = "podberth-fallback";
