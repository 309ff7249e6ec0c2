//! One address in front of several replicas, as a Service is.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Balancer {
    pub address: String,
    /// Where new connections go, in turn. With none, it stops.
    backends: Arc<Mutex<Vec<String>>>,
}

impl Balancer {
    pub fn start(backends: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let balancer = Self {
            address: listener.local_addr().unwrap().to_string(),
            backends: Arc::default(),
        };
        balancer.route_to(backends);
        let backends = Arc::clone(&balancer.backends);
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let Some(backend) = backends
                    .lock()
                    .unwrap()
                    .iter()
                    .cycle()
                    .nth(turn % 6)
                    .cloned()
                else {
                    return;
                };
                let Ok(backend) = TcpStream::connect(backend) else {
                    continue;
                };
                for [mut from, mut to] in [[&client, &backend], [&backend, &client]]
                    .map(|ends| ends.map(|end| end.try_clone().unwrap()))
                {
                    thread::spawn(move || {
                        (
                            to.set_nodelay(true),
                            std::io::copy(&mut from, &mut to),
                            to.shutdown(Shutdown::Write),
                        )
                    });
                }
            }
        });
        balancer
    }

    pub fn route_to(&self, backends: &[&str]) {
        *self.backends.lock().unwrap() = backends.iter().map(ToString::to_string).collect();
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        self.route_to(&[]);
        _ = TcpStream::connect(&self.address);
    }
}
