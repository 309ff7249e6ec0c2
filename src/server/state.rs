//! What all of the server's threads share.

use std::sync::Arc;

use super::connections::Connections;
use super::lanes::Lanes;
use crate::cluster::Cluster;
use crate::config::origins::Origin;
use crate::controller::Controller;
use crate::engine::Receipts;
use crate::pki::Tls;
use crate::policy::PolicySet;
use crate::system::sync::Swap;

/// What reviews are decided with.
pub struct Webhook {
    pub policies: Arc<Swap<PolicySet>>,
    pub cluster: Arc<Cluster>,
    /// The split's controller. `None` without `--split`.
    pub controller: Option<Arc<Controller>>,
    pub receipts: Receipts,
    pub origins: Vec<Origin>,
}

/// What a connection's thread works with.
pub struct Server {
    pub webhook: Arc<Webhook>,
    pub tls: Arc<Tls>,
    pub lanes: Arc<Lanes>,
    pub connections: Connections,
}
