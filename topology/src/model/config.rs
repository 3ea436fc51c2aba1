use super::Millis;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub guarantee: Guarantee,
    /// `None` adapts to the backlog.
    pub commit_interval: Option<Millis>,
    pub on_error: OnError,
    /// As written; [`super::Topology::dead_letter_topic`] supplies the default.
    pub dead_letter_topic: Option<String>,
    pub max_future: Option<Millis>,
    pub max_idle: Millis,
    pub idle_timeout: Option<Millis>,
    pub standbys: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarantee {
    ExactlyOnce,
    AtLeastOnce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    Fail,
    DeadLetter,
    Skip,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            guarantee: Guarantee::ExactlyOnce,
            commit_interval: None,
            on_error: OnError::Fail,
            dead_letter_topic: None,
            max_future: Some(3_600_000),
            max_idle: 1_000,
            idle_timeout: None,
            standbys: 1,
        }
    }
}
