//! A deployment with its plan, and the real names of all that the plan names logically.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use millrace_engine::SinkRules;
use millrace_expr::Functions;
use millrace_protocol::{Deployment, SourceTopic};
use millrace_topology::{Diagnostic, Input, OnError, Origin, Plan, Sources, TopicFacts, Topology};
use parking_lot::Mutex;

use crate::kafka::MAX_RECORD_BYTES;
use crate::lane::Pacers;
use crate::trouble::Trouble;
use crate::{Kafka, KafkaError};

/// What fits Kafka's default `max.message.bytes`, for a sink whose own we cannot know.
pub const USUAL_RULES: SinkRules = SinkRules::of_size(1_048_448);
const MAX_COMPUTED_TOPICS: usize = 10_000;

/// The plan that every worker derives from the deployment.
pub fn plan_of(deployment: &Deployment, functions: &Functions) -> Result<Arc<Plan>, Vec<Diagnostic>> {
    let definition = serde_json::from_str(&deployment.definition)
        .map_err(|error| vec![Diagnostic::error("syntax", "", format!("the definition is not JSON: {error}"))])?;
    Plan::new(&Topology::load(&definition, functions)?, &sources_of(&deployment.sources)).map(Arc::new)
}

pub fn sources_of<'a>(topics: impl IntoIterator<Item = (&'a String, &'a SourceTopic)>) -> Sources {
    let facts = |topic: &SourceTopic| TopicFacts { partitions: topic.partitions, misplaced_keys: topic.misplaced_keys };
    Sources {
        topics: topics.into_iter().map(|(name, topic)| (name.clone(), facts(topic))).collect(),
        open_patterns: false,
    }
}

/// What a topology's group, internal topics and local stores are called.
#[derive(Clone, Debug)]
pub struct Names {
    /// Also the consumer group.
    pub stem: String,
    born: BTreeMap<String, u64>,
}

impl Names {
    pub fn new(kafka: &Kafka, deployment: &Deployment) -> Self {
        let stem = format!("{}-{}-{}", kafka.prefix(), deployment.name, deployment.incarnation);
        Self { stem, born: deployment.born.clone() }
    }

    pub fn changelog(&self, store: &str) -> String {
        format!("{}-{}-changelog", self.stem, self.dated(store))
    }

    pub fn repartition(&self, name: &str) -> String {
        format!("{}-{}-repartition", self.stem, self.dated(name))
    }

    pub fn local_store(&self, store: &str, partition: u32) -> String {
        format!("{}/{}/{partition}", self.stem, self.dated(store))
    }

    pub fn input_topic(&self, plan: &Plan, input: &Input) -> String {
        match &input.origin {
            Origin::Topic(topic) => topic.clone(),
            Origin::Repartition(index) => self.repartition(&plan.repartitions[*index].name),
            Origin::Pattern(_) => unreachable!("a deployment's patterns are resolved to topics"),
        }
    }

    /// A node that an edit added or reset must not meet what an earlier node of its id left. `name` is `id` or `id.suffix`.
    fn dated(&self, name: &str) -> String {
        let node = name.split_once('.').map_or(name, |(node, _)| node);
        self.born.get(node).map_or_else(|| name.to_owned(), |revision| format!("{name}.{revision}"))
    }
}

pub struct Blueprint {
    pub deployment: Arc<Deployment>,
    pub plan: Arc<Plan>,
    pub functions: Functions,
    pub names: Names,
    /// One for each sub-topology.
    pub pacers: Vec<Pacers>,
    /// The computed and dead-letter topics that would have refused a record. Others are taken to accept anything.
    pub strict_topics: Mutex<BTreeSet<String>>,
    /// What keeps a global table from being up to date, for the tasks that look rows up in it.
    pub global_trouble: Mutex<Option<Trouble>>,
    /// The topics that its expressions have lately named.
    computed_topics: Mutex<BTreeSet<String>>,
}

impl Blueprint {
    pub fn new(kafka: &Kafka, deployment: Arc<Deployment>, functions: Functions) -> Result<Self, String> {
        let plan = plan_of(&deployment, &functions).map_err(|problems| {
            let problems: Vec<_> =
                problems.iter().filter(|problem| problem.is_error()).map(ToString::to_string).collect();
            format!("this worker cannot run the topology: {}", problems.join("; "))
        })?;
        let names = Names::new(kafka, &deployment);
        let pacers = plan.subs.iter().map(|_| Pacers::default()).collect();
        Ok(Self {
            deployment,
            plan,
            functions,
            names,
            pacers,
            strict_topics: Mutex::default(),
            global_trouble: Mutex::default(),
            computed_topics: Mutex::default(),
        })
    }

    /// The topic of each of a task's inputs, or `None` for one that lacks the task's partition.
    pub fn input_topics(&self, sub: u32, partition: u32) -> Vec<Option<String>> {
        let topic = |input: &Input| (partition < input.partitions).then(|| self.names.input_topic(&self.plan, input));
        self.plan.subs[sub as usize].inputs.iter().map(topic).collect()
    }

    pub fn note_computed_topic(&self, topic: &str) {
        let mut known = self.computed_topics.lock();
        if !known.contains(topic) {
            if known.len() >= MAX_COMPUTED_TOPICS {
                known.clear();
            }
            known.insert(topic.to_owned());
        }
    }

    pub fn written_topics(&self) -> BTreeSet<String> {
        let (mut topics, topology) = (self.computed_topics.lock().clone(), &self.plan.topology);
        topics.extend(self.deployment.internal_topics.iter().cloned());
        topics.extend(self.plan.sinks.iter().filter_map(|sink| sink.topic.clone()));
        topics.extend((topology.config.on_error == OnError::DeadLetter).then(|| topology.dead_letter_topic()));
        topics
    }

    pub fn store_names(&self, sub: u32) -> impl Iterator<Item = &str> {
        self.plan.subs[sub as usize].stores.iter().map(|store| store.name.as_str())
    }

    /// The nodes that own a task's stores, as `?reset=` takes them.
    pub fn stateful_nodes(&self, sub: u32) -> String {
        let stores = self.plan.subs[sub as usize].stores.iter();
        let nodes: BTreeSet<_> = stores.map(|store| self.plan.topology.nodes[store.node].id.as_str()).collect();
        Vec::from_iter(nodes).join(",")
    }

    pub fn local_stores(&self, sub: u32, partition: u32) -> impl Iterator<Item = String> {
        self.store_names(sub).map(move |store| self.names.local_store(store, partition))
    }

    /// It holds the topic's id, so that a topic which was created again is loaded anew.
    pub fn global_store(&self, global: usize) -> String {
        let global = &self.plan.globals[global];
        let store = self.names.local_store(&self.plan.topology.nodes[global.node].id, 0);
        format!("{store}/{}", self.deployment.sources[&global.topic].topic_id)
    }

    /// Of a store or of a global table.
    pub fn local_store(&self, store: &str, partition: u32) -> String {
        let global = self.plan.globals.iter().position(|global| self.plan.topology.nodes[global.node].id == store);
        global.map_or_else(|| self.names.local_store(store, partition), |global| self.global_store(global))
    }

    /// The offset at which a source node begins in a partition.
    pub fn start(&self, node: &str, topic: &str, partition: u32) -> i64 {
        let starts = self.deployment.sources.get(topic).and_then(|source| source.starts.get(node));
        starts.and_then(|starts| starts.get(partition as usize)).copied().unwrap_or(0)
    }

    pub fn topic_rules(&self, kafka: &Kafka) -> Result<TopicRules, KafkaError> {
        let strict = self.strict_topics.lock().clone();
        let fixed = self.plan.sinks.iter().filter_map(|sink| sink.topic.as_deref());
        let topics: BTreeSet<_> = fixed.chain(strict.iter().map(String::as_str)).collect();
        let known = kafka.sink_rules(&Vec::from_iter(topics))?;
        let rules_of = |topic: &String| known.get(topic).copied().unwrap_or(USUAL_RULES);
        let computed: BTreeMap<_, _> = strict.iter().map(|topic| (topic.clone(), rules_of(topic))).collect();
        let anything = SinkRules::of_size(MAX_RECORD_BYTES);
        Ok(TopicRules {
            sinks: self.plan.sinks.iter().map(|sink| sink.topic.as_ref().map_or(anything, rules_of)).collect(),
            dead_letters: computed.get(&self.plan.topology.dead_letter_topic()).copied(),
            computed,
        })
    }
}

/// What the topics that a task writes will take.
#[derive(Clone)]
pub struct TopicRules {
    pub sinks: Vec<SinkRules>,
    pub dead_letters: Option<SinkRules>,
    pub computed: BTreeMap<String, SinkRules>,
}
