//! TLS 1.3 in which a certificate is only a wrapper for a pinned identity.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig,
    SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
    server::{
        ParsedCertificate,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    version::TLS13,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use zeroize::Zeroizing;

use crate::{Identity, IdentityKey, api::Id};

/// The version of the frames.
const PEER_PROTOCOL: &[u8] = b"quorate/1";

/// What precedes the 32 bytes of an Ed25519 key in DER (RFC 8410).
const PRIVATE_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

const WELL_FORMED: &str = "ring does TLS 1.3 with any Ed25519 key";

/// Takes connections from `peers` alone, or with `None` from anyone.
pub(crate) fn acceptor(key: &IdentityKey, peers: Option<Vec<Identity>>) -> TlsAcceptor {
    let builder = ServerConfig::builder_with_provider(provider().into());
    let builder = builder.with_protocol_versions(&[&TLS13]).expect(WELL_FORMED);
    let (builder, protocol) = match peers {
        Some(peers) => (builder.with_client_cert_verifier(Arc::new(Pins(peers))), PEER_PROTOCOL),
        None => (builder.with_no_client_auth(), b"http/1.1".as_slice()),
    };
    let (chain, private) = credentials(key);
    let mut config = builder.with_single_cert(chain, private).expect(WELL_FORMED);
    (config.alpn_protocols, config.send_tls13_tickets) = (vec![protocol.into()], 0);
    Arc::new(config).into()
}

/// Connects to `node` alone: as a peer with `key`, or as a client without one.
pub(crate) fn connector(node: Identity, key: Option<&IdentityKey>) -> TlsConnector {
    let builder = ClientConfig::builder_with_provider(provider().into());
    let builder = builder.with_protocol_versions(&[&TLS13]).expect(WELL_FORMED);
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(Pins(vec![node])));
    let mut config = match key.map(credentials) {
        Some((chain, private)) => builder.with_client_auth_cert(chain, private).expect(WELL_FORMED),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols.extend(key.map(|_| PEER_PROTOCOL.into()));
    (config.resumption, config.enable_sni) = (Resumption::disabled(), false);
    Arc::new(config).into()
}

/// The name that a connector must be given, and ignores.
pub(crate) fn any_name() -> ServerName<'static> {
    ServerName::try_from("quorate").expect("it is a valid name")
}

pub(crate) fn identity_in(certificate: &CertificateDer<'_>) -> Option<Identity> {
    let key = ParsedCertificate::try_from(certificate).ok()?.subject_public_key_info();
    Some(Identity(Id(key.strip_prefix(PUBLIC_PREFIX)?.try_into().ok()?)))
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but ECDSA would fall first")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn credentials(key: &IdentityKey) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
    let der = Zeroizing::new([PRIVATE_PREFIX, key.seed()].concat());
    let private = PrivatePkcs8KeyDer::from(der.as_slice());
    let pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&private, &rcgen::PKCS_ED25519);
    let pair = Zeroizing::new(pair.expect(WELL_FORMED));
    let certificate = rcgen::CertificateParams::default().self_signed(&*pair).expect(WELL_FORMED);
    (vec![certificate.der().clone()], private.clone_key().into())
}

#[derive(Debug)]
struct Pins(Vec<Identity>);

impl Pins {
    fn check(&self, certificate: &CertificateDer<'_>) -> Result<(), Error> {
        let pinned = identity_in(certificate).filter(|identity| self.0.contains(identity));
        pinned.map(drop).ok_or(CertificateError::UnknownIssuer.into())
    }
}

/// The part that rustls's two verifier traits have in common.
macro_rules! verify_handshakes {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = provider().signature_verification_algorithms;
            verify_tls13_signature(message, certificate, signature, &algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }
    };
}

impl ServerCertVerifier for Pins {
    verify_handshakes!();

    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(certificate).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Pins {
    verify_handshakes!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(certificate).map(|()| ClientCertVerified::assertion())
    }
}
