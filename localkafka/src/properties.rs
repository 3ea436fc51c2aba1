//! A broker's `server.properties`. Of two lines with one key, the later counts.

use crate::{Jvm, Options};

#[derive(Clone, Copy)]
pub(crate) struct Ports {
    pub client: u16,
    pub controller: u16,
}

/// Records are kept whatever their timestamps, and a topic exists only once someone has created it.
const COMMON: &str = "\
process.roles=broker,controller
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs=data
offsets.topic.num.partitions=4
transaction.state.log.num.partitions=4
group.initial.rebalance.delay.ms=0
auto.create.topics.enable=false
log.retention.ms=-1
log.segment.delete.delay.ms=1000
";

/// A killed broker cannot register again until its session has run out, so that is short.
const LIGHT: &str = "\
log.cleaner.dedupe.buffer.size=16777216
num.network.threads=2
num.io.threads=4
background.threads=2
broker.heartbeat.interval.ms=250
broker.session.timeout.ms=4000
";

pub(crate) fn of_broker(index: usize, all: &[Ports], options: &Options) -> String {
    let Ports { client, controller } = all[index];
    let voters: Vec<_> =
        all.iter().enumerate().map(|(id, ports)| format!("{id}@127.0.0.1:{}", ports.controller)).collect();
    let voters = voters.join(",");
    let extra_listener = options.extra_listener.as_ref().map(|listener| format!(",{listener}")).unwrap_or_default();
    let replicas = all.len().min(3);
    let in_sync = replicas / 2 + 1;
    let tuning = if options.jvm == Jvm::Light { LIGHT } else { "" };
    let settings = &options.settings;
    format!(
        "{COMMON}{tuning}\
         node.id={index}\n\
         controller.quorum.voters={voters}\n\
         listeners=PLAINTEXT://127.0.0.1:{client},CONTROLLER://127.0.0.1:{controller}{extra_listener}\n\
         default.replication.factor={replicas}\n\
         offsets.topic.replication.factor={replicas}\n\
         transaction.state.log.replication.factor={replicas}\n\
         min.insync.replicas={in_sync}\n\
         transaction.state.log.min.isr={in_sync}\n\
         {settings}\n"
    )
}
