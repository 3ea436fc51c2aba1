//! Listing a topology's dead letters, and replaying them.

use axum::{extract::State, http::StatusCode};
use millrace_worker::{
    Fate,
    browse::{self, Page},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::{ApiError, Result},
    extract::{Json, Path, Query},
    limits::page_size,
    records::{Reading, TopicRecord, parse_cursor, show_cursor},
    topologies::Named,
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(list_dead_letters)).routes(routes!(replay_dead_letters))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Paging {
    /// 100 by default.
    #[param(minimum = 1, maximum = 10_000)]
    limit: Option<usize>,
    /// `start` or an earlier page's `next`: read on from there, oldest first.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct DeadLetters {
    topic: String,
    /// A replay has been asked for, and not every task has finished it.
    replaying: bool,
    items: Vec<DeadLetter>,
    /// As `after`, gives the letters that follow.
    next: String,
}

#[derive(Serialize, ToSchema)]
struct DeadLetter {
    #[serde(flatten)]
    record: TopicRecord,
    state: LetterState,
    /// Why it is `kept`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

/// No replay takes a letter that is `kept`. One that was `replayed` and failed again has a new letter.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
enum LetterState {
    Waiting,
    Replaying,
    Replayed,
    Kept,
}

#[derive(Serialize, ToSchema)]
struct ReplayAccepted {
    topic: String,
    message: &'static str,
}

/// A topology's dead letters, and what has become of each
///
/// The newest first, or with `after` the oldest first.
#[utoipa::path(get, path = "/topologies/{name}/dead-letters", tag = "topologies", params(Named, Paging),
    responses((status = OK, description = "A page", body = DeadLetters)))]
async fn list_dead_letters(
    State(api): State<Api>,
    Path(Named { name }): Path<Named>,
    Query(Paging { limit, after }): Query<Paging>,
) -> Result<Json<DeadLetters>> {
    let (limit, after) = (page_size(limit)?, after.as_deref().map(parse_cursor).transpose()?);
    let (ledger, browser, codecs) =
        (api.node.dead_letters(&name).await?, api.browser.clone(), api.node.codecs().clone());
    let read = move || {
        let page = match browser.page(&ledger.topic, None, after.as_ref(), limit) {
            Err(browse::Error::NoSuchTopic(_)) => Page::default(),
            page => page?,
        };
        let mut reading = Reading::new(&ledger.topic, None, None, &codecs);
        let show = |letter| {
            let (state, reason) = match ledger.fate(letter) {
                Fate::Waiting => (LetterState::Waiting, None),
                Fate::Replaying => (LetterState::Replaying, None),
                Fate::Replayed => (LetterState::Replayed, None),
                Fate::Kept(reason) => (LetterState::Kept, Some(reason)),
            };
            DeadLetter { record: reading.show(letter), state, reason }
        };
        let (items, next) = (page.records.iter().map(show).collect(), show_cursor(&page.next));
        Ok(Json(DeadLetters { replaying: ledger.is_replaying(), topic: ledger.topic, items, next }))
    };
    api.blocking(read).await?
}

/// Replay the dead letters that are waiting, into this topology alone
///
/// Each is processed once, however often this is asked. One that fails again becomes a new letter.
#[utoipa::path(post, path = "/topologies/{name}/dead-letters/replay", tag = "topologies", params(Named),
    responses((status = ACCEPTED, description = "The tasks replay them as they run", body = ReplayAccepted)))]
async fn replay_dead_letters(
    State(api): State<Api>,
    Path(Named { name }): Path<Named>,
) -> Result<(StatusCode, Json<ReplayAccepted>)> {
    let topic = api.node.dead_letters(&name).await?.topic;
    // Tasks that were not allowed to read the topic would stall.
    let (browser, read) = (api.browser.clone(), topic.clone());
    match api.blocking(move || browser.newest(&read, None, 1)).await? {
        Ok(_) | Err(browse::Error::NoSuchTopic(_)) => api.node.replay_dead_letters(&name).await?,
        Err(error) => return Err(ApiError::from(error)),
    }
    let message = "The letters that are waiting are replayed once, as soon as the topology runs. \
                   One that fails again becomes a new letter.";
    Ok((StatusCode::ACCEPTED, Json(ReplayAccepted { topic, message })))
}
