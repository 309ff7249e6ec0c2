//! A stand-in for the API server, for the faults that a real one will not produce on demand.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::wire::{Message, chain, key, provider};
use super::{Scratch, kubeconfig, read};

/// Gives the raw reply. An empty one closes the connection; `None` never answers.
type Handler = Arc<dyn Fn(&Message) -> Option<String> + Send + Sync>;

pub struct MockApi {
    pub address: String,
    pub kubeconfig: String,
    pub scratch: Scratch,
    state: Arc<State>,
}

struct State {
    handler: Mutex<Handler>,
    tls: Mutex<Option<Arc<ServerConfig>>>,
    requests: Mutex<Vec<String>>,
    is_stopped: AtomicBool,
}

pub fn reply(status: u16, body: &Value) -> Option<String> {
    let (body, retry) = (
        body.to_string(),
        if status == 429 {
            "Retry-After: 1\r\n"
        } else {
            ""
        },
    );
    Some(format!(
        "HTTP/1.1 {status} X\r\n{retry}Content-Length: {}\r\n\r\n{body}",
        body.len()
    ))
}

pub fn namespace(name: &str, pool: &str) -> Value {
    json!({"metadata": {"name": name, "labels": {"pool": pool}, "annotations": {"keptn.sh/lifecycle-toolkit": "enabled"}}})
}

pub fn list(items: &[Value], next: &str) -> Option<String> {
    reply(
        200,
        &json!({"kind": "PartialObjectMetadataList", "metadata": {"continue": next}, "items": items}),
    )
}

pub fn is_list(request: &Message) -> bool {
    request.target().starts_with("/api/v1/namespaces?")
}

/// A cluster with one namespace, `known`, in this pool.
pub fn healthy(pool: &'static str) -> impl Fn(&Message) -> Option<String> {
    move |request| match request.target() {
        _ if is_list(request) => list(&[namespace("known", pool)], ""),
        "/api/v1/namespaces/known" => reply(200, &namespace("known", pool)),
        _ => reply(404, &json!({})),
    }
}

impl MockApi {
    pub fn start(handler: impl Fn(&Message) -> Option<String> + Send + Sync + 'static) -> Self {
        let (listener, scratch) = (TcpListener::bind("127.0.0.1:0").unwrap(), Scratch::new());
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::new(State {
            handler: Mutex::new(Arc::new(handler)),
            tls: None.into(),
            requests: Mutex::default(),
            is_stopped: false.into(),
        });
        let cluster =
            json!({"server": format!("https://{address}"), "certificate-authority": "ca.crt"});
        scratch.write("token", "first-token\n");
        let kubeconfig = scratch.write(
            "kubeconfig",
            kubeconfig(&cluster, &json!({"tokenFile": "token"})),
        );
        let api = Self {
            address,
            kubeconfig,
            scratch,
            state: Arc::clone(&state),
        };
        api.change_ca("first");
        thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.is_stopped.load(Ordering::SeqCst))
            {
                let state = Arc::clone(&state);
                thread::spawn(move || state.serve(stream));
            }
        });
        api
    }

    pub fn answer(&self, handler: impl Fn(&Message) -> Option<String> + Send + Sync + 'static) {
        *self.state.handler.lock().unwrap() = Arc::new(handler);
    }

    /// Serves a certificate of a new CA, puts that where the kubeconfig points, and drops the old connections.
    pub fn change_ca(&self, name: &str) {
        let [ca, certificate, private] = self.scratch.certificates(name).map(|path| read(&path));
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain(&certificate), key(&private));
        *self.state.tls.lock().unwrap() = Some(Arc::new(config.unwrap()));
        self.scratch.write("ca.crt", ca);
    }

    /// How many request lines so far have this in them.
    pub fn count(&self, part: &str) -> usize {
        self.state
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|line| line.contains(part))
            .count()
    }
}

impl State {
    fn serve(&self, stream: TcpStream) -> std::io::Result<()> {
        let config = || self.tls.lock().unwrap().clone().unwrap();
        let own = config();
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(StreamOwned::new(
            ServerConnection::new(Arc::clone(&own)).unwrap(),
            stream,
        ));
        loop {
            let request = Message::read(&mut stream)?;
            if !Arc::ptr_eq(&own, &config()) {
                return Ok(());
            }
            self.requests
                .lock()
                .unwrap()
                .push(request.head.lines().next().unwrap().to_owned());
            let handler = Arc::clone(&self.handler.lock().unwrap());
            let Some(reply) = handler(&request) else {
                continue;
            };
            stream
                .get_mut()
                .write_all(reply.as_bytes())
                .and_then(|()| stream.get_mut().flush())?;
            if reply.is_empty() || reply.contains("Connection: close") {
                return Ok(());
            }
        }
    }
}

impl Drop for MockApi {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(&self.address);
    }
}
