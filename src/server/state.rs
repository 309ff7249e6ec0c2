//! What all of the server's threads share.

use std::sync::Arc;

use super::budget::Budget;
use super::connections::Connections;
use super::lanes::Lanes;
use crate::cluster::Cluster;
use crate::pki::Tls;
use crate::policy::PolicySet;
use crate::system::sync::Swap;

/// What reviews are decided with.
pub struct Webhook {
    pub policies: Swap<PolicySet>,
    pub cluster: Cluster,
    pub receipts: bool,
}

/// What a connection's thread works with.
pub struct Server {
    pub webhook: Arc<Webhook>,
    pub tls: Arc<Tls>,
    pub quick_lanes: Arc<Lanes>,
    pub patient_lanes: Arc<Lanes>,
    pub budget: Budget,
    pub connections: Connections,
}
