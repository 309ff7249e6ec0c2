//! HTTP over TLS by hand, so that a test decides every byte and every connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

use super::PATIENCE;

#[derive(Clone)]
pub struct Client {
    pub address: String,
    config: Arc<ClientConfig>,
    name: &'static str,
}

pub struct Wire(pub BufReader<StreamOwned<ClientConnection, TcpStream>>);

/// A request or a response.
#[derive(Debug)]
pub struct Message {
    pub head: String,
    pub body: String,
}

#[expect(deprecated, reason = "ring is the one provider in the tree")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn chain(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .map(Result::unwrap)
        .collect()
}

pub fn key(pem: &str) -> PrivateKeyDer<'static> {
    PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap()
}

impl Client {
    /// `identity` is a certificate and its key. All are PEM.
    pub fn new(address: &str, ca: &str, identity: Option<[&str; 2]>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(chain(ca));
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let config = match identity {
            Some([certificate, private]) => builder
                .with_client_auth_cert(chain(certificate), key(private))
                .unwrap(),
            None => builder.with_no_client_auth(),
        };
        Self {
            address: address.to_owned(),
            config: Arc::new(config),
            name: "127.0.0.1",
        }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn tcp(&self) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE)).map(|()| stream)
    }

    pub fn connect(&self) -> io::Result<Wire> {
        let (mut tls, mut stream) = (self.tls(), self.tcp()?);
        tls.complete_io(&mut stream)?;
        Ok(Wire(BufReader::new(StreamOwned::new(tls, stream))))
    }

    pub fn tls(&self) -> ClientConnection {
        ClientConnection::new(Arc::clone(&self.config), self.name.try_into().unwrap()).unwrap()
    }

    /// On a new connection.
    pub fn call(&self, method: &str, path: &str, body: &str) -> io::Result<Message> {
        self.connect()?.call(method, path, body)
    }

    pub fn is_ready(&self) -> bool {
        self.call("GET", "/readyz", "")
            .is_ok_and(|reply| reply.status() == 200)
    }
}

pub fn request(method: &str, path: &str, body: &str) -> String {
    format!(
        "{method} {path} HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

impl Wire {
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0
            .get_mut()
            .write_all(bytes.as_ref())
            .and_then(|()| self.0.get_mut().flush())
    }

    pub fn receive(&mut self) -> io::Result<Message> {
        Message::read(&mut self.0)
    }

    pub fn call(&mut self, method: &str, path: &str, body: &str) -> io::Result<Message> {
        self.send(request(method, path, body))
            .and_then(|()| self.receive())
    }
}

impl Message {
    pub fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut message = Self {
            head: String::new(),
            body: String::new(),
        };
        while !message.head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut message.head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let length = message
            .header("content-length")
            .map_or(0, |length| length.parse().unwrap());
        stream.take(length).read_to_string(&mut message.body)?;
        if message.header("transfer-encoding").is_some() {
            while let Some(Ok(size @ 1..)) = stream
                .lines()
                .find(|line| !line.as_ref().is_ok_and(String::is_empty))
                .transpose()?
                .map(|size| u64::from_str_radix(&size, 16))
            {
                stream.take(size).read_to_string(&mut message.body)?;
            }
            stream.read_line(&mut String::new())?;
        }
        Ok(message)
    }

    /// A request's path, or a response's status.
    pub fn target(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }

    pub fn status(&self) -> u16 {
        self.target().parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .filter_map(|line| line.split_once(": "))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The `response` of an AdmissionReview.
    #[track_caller]
    pub fn response(&self) -> Value {
        assert_eq!(self.status(), 200, "{}", self.body);
        self.json()["response"].take()
    }
}
