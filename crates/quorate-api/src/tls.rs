//! TLS 1.3 in which a certificate is only a wrapper for a pinned identity.

use std::sync::Arc;

use pkcs8::{ObjectIdentifier, SubjectPublicKeyInfoRef, der::Decode, spki::AlgorithmIdentifierRef};
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, DistinguishedName, Error,
    SignatureScheme,
    client::{
        Resumption, WantsClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{
        ParsedCertificate,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    version::TLS13,
};
use tokio_rustls::TlsConnector;

use crate::{Id, Identity};

/// As in RFC 8410.
pub(crate) const ED25519: AlgorithmIdentifierRef<'static> =
    AlgorithmIdentifierRef { oid: ObjectIdentifier::new_unwrap("1.3.101.112"), parameters: None };

pub(crate) const WELL_FORMED: &str = "ring does TLS 1.3 with any Ed25519 key";

/// Connects to `node` alone, as a client, which shows no identity here.
pub fn connector(node: Identity) -> TlsConnector {
    into_connector(pinning(node).with_no_client_auth())
}

pub(crate) fn pinning(node: Identity) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let builder = ClientConfig::builder_with_provider(provider().into());
    let builder = builder.with_protocol_versions(&[&TLS13]).expect(WELL_FORMED);
    builder.dangerous().with_custom_certificate_verifier(Arc::new(Pins(vec![node])))
}

pub(crate) fn into_connector(mut config: ClientConfig) -> TlsConnector {
    (config.resumption, config.enable_sni) = (Resumption::disabled(), false);
    Arc::new(config).into()
}

/// The name that a connector must be given, and ignores.
pub fn any_name() -> ServerName<'static> {
    ServerName::try_from("quorate").expect("it is a valid name")
}

pub fn identity_in(certificate: &CertificateDer<'_>) -> Option<Identity> {
    let key = ParsedCertificate::try_from(certificate).ok()?.subject_public_key_info();
    let key = SubjectPublicKeyInfoRef::from_der(&key).ok().filter(|it| it.algorithm == ED25519)?;
    Some(Identity(Id(key.subject_public_key.as_bytes()?.try_into().ok()?)))
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but ECDSA would fall first")]
pub(crate) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug)]
pub(crate) struct Pins(pub(crate) Vec<Identity>);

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
