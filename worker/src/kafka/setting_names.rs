//! What to say of a client setting that librdkafka refuses. Its own text holds the value, which may be a secret.

use rdkafka::types::RDKafkaConfRes;

/// Those that people set; librdkafka has no call that lists the names alone.
const USUAL: &str = "acks client.id client.rack compression.type debug enable.ssl.certificate.verification \
    fetch.max.bytes linger.ms message.max.bytes sasl.mechanism sasl.oauthbearer.client.id sasl.oauthbearer.client.secret \
    sasl.oauthbearer.extensions sasl.oauthbearer.method sasl.oauthbearer.scope sasl.oauthbearer.token.endpoint.url \
    sasl.password sasl.username security.protocol socket.timeout.ms ssl.ca.location ssl.ca.pem ssl.certificate.location \
    ssl.certificate.pem ssl.endpoint.identification.algorithm ssl.key.location ssl.key.password ssl.key.pem \
    ssl.keystore.location ssl.keystore.password transaction.timeout.ms";

pub fn explain(result: RDKafkaConfRes, key: &str) -> String {
    let advice = match key {
        "sasl.jaas.config" => "is Java's; set sasl.username and sasl.password".to_owned(),
        _ if key.starts_with("ssl.truststore") => "is Java's; set ssl.ca.location to a PEM file".to_owned(),
        "security.protocol" => "must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL".to_owned(),
        _ if result != RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN => "has a value that librdkafka does not take".to_owned(),
        _ => match millrace_expr::closest(key, USUAL.split(' ')) {
            Some(closest) => format!("is unknown; the closest is '{closest}'"),
            None => "is unknown; librdkafka's CONFIGURATION.md lists them".to_owned(),
        },
    };
    format!("the client setting '{key}' {advice}")
}
