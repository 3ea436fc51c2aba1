//! This node's counters, for Prometheus and as JSON. Labels hold only names from topologies, never records' contents.

use std::{collections::BTreeMap, time::Duration};

use axum::{extract::State, http::header, response::IntoResponse};
use millrace_node::{Health, TopologyStatus};
use millrace_protocol::{COMMIT_BUCKETS_SECONDS, Metrics, TopologyMetrics};
use prometheus::{
    TEXT_FORMAT, TextEncoder,
    proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::Result,
    extract::{Json, Path},
    topologies::Named,
};

/// Outlasts the wait for a silent leader and a silent worker, but not a scrape's usual timeout.
const STATUS_PATIENCE: Duration = Duration::from_secs(4);

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(scrape)).routes(routes!(get_topology_metrics))
}

/// Totals since each worker started; a rate is the difference of two readings, and one may fall when a worker goes.
#[derive(Default, Serialize, ToSchema)]
struct TopologyCounters {
    nodes: BTreeMap<String, NodeCounters>,
    commits: u64,
    commit_seconds: f64,
    aborts: u64,
    lag: u64,
}

#[derive(Default, Serialize, ToSchema)]
struct NodeCounters {
    records_in: u64,
    records_out: u64,
    /// What left by each branch of a split.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    branches: BTreeMap<String, u64>,
    /// By reason.
    dropped: BTreeMap<String, u64>,
    /// Null for a node without a store.
    store_bytes: Option<u64>,
}

/// A topology's counters, by node
#[utoipa::path(get, path = "/topologies/{name}/metrics", tag = "topologies", params(Named),
    responses((status = OK, description = "The counters", body = TopologyCounters)))]
async fn get_topology_metrics(
    State(api): State<Api>,
    Path(Named { name }): Path<Named>,
) -> Result<Json<TopologyCounters>> {
    let lag = api.node.status(&name).await?.tasks.iter().map(|task| task.lag).sum();
    let mut total = TopologyCounters { lag, ..TopologyCounters::default() };
    for part in api.node.cluster_metrics(&name).await? {
        total.commits += part.commits;
        total.aborts += part.aborts;
        total.commit_seconds += part.commit_seconds;
        for (id, node) in part.nodes {
            let sum = total.nodes.entry(id).or_default();
            sum.records_in += node.records_in;
            sum.records_out += node.records_out;
            sum.store_bytes = sum.store_bytes.into_iter().chain(node.store_bytes).reduce(|a, b| a + b);
            for (branch, count) in node.branches {
                *sum.branches.entry(branch).or_default() += count;
            }
            for (reason, count) in node.dropped {
                *sum.dropped.entry(reason).or_default() += count;
            }
        }
    }
    Ok(Json(total))
}

/// This node's metrics, in Prometheus's text format
#[utoipa::path(get, path = "/metrics", tag = "node",
    responses((status = OK, description = "The metrics", body = String)))]
async fn scrape(State(api): State<Api>) -> impl IntoResponse {
    let statuses = tokio::time::timeout(STATUS_PATIENCE, api.node.statuses()).await;
    let mut families = Families::default();
    families.add_health(&api.node.health());
    families.add_work(&api.node.metrics());
    families.add_statuses(&statuses.ok().and_then(|found| found.ok()).unwrap_or_default(), &api.address);
    let families: Vec<_> = families.0.into_values().collect();
    let text = TextEncoder::new().encode_to_string(&families).expect("each family has a name and a metric");
    ([(header::CONTENT_TYPE, TEXT_FORMAT)], text)
}

#[derive(Default)]
struct Families(BTreeMap<&'static str, MetricFamily>);

type Labels<'a> = &'a [(&'a str, &'a str)];

impl Families {
    fn add_health(&mut self, health: &Health) {
        self.gauge("kafka_up", "Whether a broker answers", &[], health.kafka.is_ok().into());
        self.gauge("cluster_up", "Whether this node is in a cluster with a leader", &[], health.cluster.is_ok().into());
    }

    fn add_work(&mut self, metrics: &Metrics) {
        for (topology, work) in metrics {
            self.commit_times(topology, work);
            self.counter("aborts_total", "Transactions that were aborted", &[("topology", topology)], work.aborts);
            for (task, &lag) in &work.lag {
                let labels = [("topology", topology.as_str()), ("task", task)];
                self.gauge("lag_records", "Offsets of a task's inputs that are not yet committed", &labels, lag);
            }
            for (id, node) in &work.nodes {
                let labels = [("topology", topology.as_str()), ("node", id)];
                self.counter("records_in_total", "Records that reached a node", &labels, node.records_in);
                self.counter("records_out_total", "Records that left a node", &labels, node.records_out);
                for (reason, &count) in &node.dropped {
                    let labels = [labels[0], labels[1], ("reason", reason)];
                    self.counter("records_dropped_total", "Records that a node dropped", &labels, count);
                }
                if let Some(bytes) = node.store_bytes {
                    self.gauge("store_bytes", "The size of a node's stores on this worker", &labels, bytes);
                }
            }
        }
    }

    /// Each task is reported by the node that runs it, so that a sum over nodes counts it once.
    fn add_statuses(&mut self, statuses: &[TopologyStatus], here: &str) {
        for status in statuses {
            let topology = ("topology", status.name.as_str());
            let state = format!("{:?}", status.state).to_uppercase();
            self.gauge("topology_state", "1 for a topology's present state", &[topology, ("state", &state)], 1);
            for task in &status.tasks {
                let labels = [topology, ("task", &task.id)];
                if task.worker_id.as_deref() == Some(here) {
                    let left = task.restore.as_ref().map_or(0, |restore| restore.total.saturating_sub(restore.done));
                    self.gauge(
                        "restore_remaining_records",
                        "Changelog offsets that a task must restore",
                        &labels,
                        left,
                    );
                }
                if let Some(lag) = task.standbys.iter().find(|standby| standby.worker_id == here).and_then(|it| it.lag)
                {
                    self.gauge("standby_lag_records", "Changelog offsets that a standby is behind", &labels, lag);
                }
            }
        }
    }

    fn commit_times(&mut self, topology: &str, work: &TopologyMetrics) {
        let bucket = |(bound, count)| {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(count);
            bucket
        };
        let mut histogram = Histogram::default();
        histogram.set_sample_count(work.commits);
        histogram.set_sample_sum(work.commit_seconds);
        histogram.set_bucket(COMMIT_BUCKETS_SECONDS.into_iter().zip(work.commit_buckets).map(bucket).collect());
        let help = "How long commits take";
        self.add("commit_seconds", help, MetricType::HISTOGRAM, &[("topology", topology)]).set_histogram(histogram);
    }

    fn counter(&mut self, name: &'static str, help: &str, labels: Labels<'_>, value: u64) {
        let mut counter = Counter::default();
        counter.set_value(value as f64);
        self.add(name, help, MetricType::COUNTER, labels).set_counter(counter);
    }

    fn gauge(&mut self, name: &'static str, help: &str, labels: Labels<'_>, value: u64) {
        let mut gauge = Gauge::default();
        gauge.set_value(value as f64);
        self.add(name, help, MetricType::GAUGE, labels).set_gauge(gauge);
    }

    fn add(&mut self, name: &'static str, help: &str, kind: MetricType, labels: Labels<'_>) -> &mut Metric {
        let family = self.0.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("millrace_{name}"));
            family.set_help(help.to_owned());
            family.set_field_type(kind);
            family
        });
        let pair = |&(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.to_owned());
            pair.set_value(value.to_owned());
            pair
        };
        family.mut_metric().push_mut(Metric::from_label(labels.iter().map(pair).collect()))
    }
}
