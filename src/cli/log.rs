//! `log` and `why`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use serde_json::{Value, json};

use super::explain::print_decision;
use super::output::Output;
use crate::decision::Decision;
use crate::error::Failure;
use crate::guard::Guard;
use crate::history::{Event, LogFilter};
use crate::text::{one_line, timestamp};

const STATUSES: [&str; 8] = ["verified", "refused", "failed", "mismatch", "started", "announced", "changed", "allowed"];

#[derive(Args)]
pub(super) struct Log {
    /// Only events at or beneath this path
    #[arg(long)]
    path: Option<PathBuf>,
    /// Only events with this outcome
    #[arg(long, visible_alias = "outcome", value_parser = STATUSES)]
    status: Option<String>,
    /// Only events since a time (today, 2026-01-31, 2026-01-31T08:00Z) or for an age (90m, 2h, 7d)
    #[arg(long, value_parser = parse_time)]
    since: Option<SystemTime>,
    /// Only events before a time or an age
    #[arg(long, value_parser = parse_time)]
    until: Option<SystemTime>,
    /// Only the newest events
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<u64>,
}

/// A time without an offset is UTC, as the log prints it. `today` and `yesterday` begin at the local midnight.
fn parse_time(text: &str) -> Result<SystemTime, String> {
    let utc = jiff::tz::TimeZone::UTC;
    let days_back = ["today", "yesterday"].iter().position(|day| text.eq_ignore_ascii_case(day));
    let time = if let Ok(time) = text.parse::<jiff::Timestamp>() {
        Ok(time)
    } else if let Some(days) = days_back {
        let day = jiff::ZonedDateTime::now().checked_sub(jiff::Span::new().days(days as i64));
        day.and_then(|day| day.start_of_day()).map(|midnight| midnight.timestamp())
    } else if let Ok(civil) = text.parse() {
        utc.to_timestamp(civil)
    } else if let Ok(age) = text.parse::<jiff::Span>() {
        jiff::Timestamp::now().to_zoned_datetime(utc).checked_sub(age.abs()).map(|time| time.timestamp())
    } else {
        return Err("expected today, a date, a time such as 2026-01-31T08:00Z, or an age such as 2h".to_owned());
    };
    time.and_then(SystemTime::try_from).map_err(|error| error.to_string())
}

pub(super) fn log(guard: &Guard, log: Log, out: &mut Output) -> Result<(), Failure> {
    guard.history().visit_log(&log.filter(guard.session()), |event| {
        print_event(&event, out);
        if out.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}

pub(super) fn why(guard: &Guard, path: Option<PathBuf>, out: &mut Output) -> Result<(), Failure> {
    match guard.history().last_mishap(path.as_deref())? {
        Some(event) => explain(&event, out),
        None => out.either(&json!({"status": null}), "No refusal is recorded, and no failure."),
    }
    Ok(())
}

impl Log {
    fn filter(self, session: Option<&str>) -> LogFilter {
        let mut filter = LogFilter::new();
        if let Some(session) = session {
            filter = filter.session(session);
        }
        if let Some(path) = self.path {
            filter = filter.path(path);
        }
        if let Some(status) = self.status {
            filter = filter.status(status);
        }
        if let Some(time) = self.since {
            filter = filter.since(time);
        }
        if let Some(time) = self.until {
            filter = filter.until(time);
        }
        if let Some(count) = self.limit {
            filter = filter.limit(count);
        }
        filter
    }
}

fn print_event(event: &Event, out: &mut Output) {
    if out.json {
        return out.object(&as_json(event));
    }
    let session = event.session.as_deref().map_or("-".into(), one_line);
    let what = crate::footer::without_tag(&event.footer);
    let undone = if event.undone { " [undone]" } else { "" };
    out.line(format_args!("{:>5}  {}  {session}  {what}{undone}", event.id, timestamp(event.time)));
}

/// The event's own keys, then those of its receipt or verdict.
fn as_json(event: &Event) -> Value {
    let mut object = json!({
        "id": event.id, "time": timestamp(event.time), "session": event.session, "action": event.action,
        "status": event.status, "path": event.path, "footer": event.footer, "undone": event.undone, "no_undo": event.no_undo,
    });
    if let (Some(object), Some(detail)) = (object.as_object_mut(), event.detail.as_object()) {
        for (key, value) in detail {
            object.entry(key).or_insert_with(|| value.clone());
        }
    }
    object
}

fn explain(event: &Event, out: &mut Output) {
    if out.json {
        return out.object(&as_json(event));
    }
    out.field("time", &timestamp(event.time));
    if let Some(session) = &event.session {
        out.field("session", session);
    }
    if let Ok(decision) = serde_json::from_value::<Decision>(event.detail.clone()) {
        return print_decision(&decision, out);
    }
    if event.action != "command" {
        out.field("path", event.path.as_str());
        return out.field("outcome", crate::footer::without_tag(&event.footer));
    }
    out.field("folder", event.path.as_str());
    if event.status == "announced" {
        out.field("status", "it was declined, or never started");
    }
    for name in ["command", "verdict", "rule", "detail", "outcome"] {
        if let Some(value) = event.detail[name].as_str() {
            out.field(name, value);
        }
    }
}
