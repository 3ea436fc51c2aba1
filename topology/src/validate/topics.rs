//! The topics that a topology names.

use crate::*;

impl Topology {
    /// The topics that it writes by name, each after the pointer to that name.
    pub fn written_topics(&self) -> impl Iterator<Item = (String, String)> {
        let sinks = self.nodes.iter().filter_map(|node| match &node.op {
            Op::To(To { destination: Destination::Topic(topic), .. }) => {
                Some((format!("/nodes/{}/topic", node.position), topic.clone()))
            }
            _ => None,
        });
        sinks.chain([("/config/deadLetterTopic".to_owned(), self.dead_letter_topic())])
    }

    /// An error for each topic that it names and may not use.
    pub fn internal_topics_named(&self, is_internal: impl Fn(&str) -> bool) -> Vec<Diagnostic> {
        let read = self.sources().flat_map(|(node, source)| {
            let names = if let Topics::Named(names) = &source.topics { names.as_slice() } else { &[] };
            names.iter().map(|name| (format!("/nodes/{}/topic", node.position), name.clone()))
        });
        let internal = read.chain(self.written_topics()).filter(|(_, topic)| is_internal(topic));
        let refuse = |(pointer, topic)| {
            Diagnostic::error(
                "internal-topic",
                pointer,
                format!("'{topic}' is an internal topic; name one of your own"),
            )
        };
        internal.map(refuse).collect()
    }
}
