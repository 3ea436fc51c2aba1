//! The arithmetic of windows.

use millrace_expr::time::{self, CalendarUnit};
use millrace_topology::{Window, WindowKind};

use crate::fault::{Fault, Outcome};
use crate::time::NEVER;

/// A window's start and end.
pub(crate) type Bounds = (i64, i64);

/// Windows `[start, start + size)` that start at each multiple of `advance`, from 0.
#[derive(Clone, Copy)]
pub(crate) struct Hops {
    pub size: i64,
    pub advance: i64,
}

impl Hops {
    /// The start of the first window that ends after `time`.
    #[inline]
    pub fn first_start(self, time: i64) -> i64 {
        time.saturating_sub(self.size - self.advance).max(0) / self.advance * self.advance
    }

    #[inline]
    pub fn last_start(self, time: i64) -> i64 {
        time / self.advance * self.advance
    }

    /// The last start or end of a window at or before `time`. All times with the same one lie in the same windows.
    #[inline]
    pub fn pane_start(self, time: i64) -> i64 {
        let last_end = if time < self.size { 0 } else { self.last_start(time - self.size) + self.size };
        self.last_start(time).max(last_end)
    }
}

/// When a node's windows close.
#[derive(Clone)]
pub(crate) struct Closing(pub Window);

impl Closing {
    /// The least clock at which a window that ends at `end` is closed.
    #[inline]
    pub fn time(&self, end: i64) -> i64 {
        end.saturating_add(self.delay())
    }

    /// The greatest end of a window that is closed at `now`.
    #[inline]
    pub fn closed_through(&self, now: i64) -> i64 {
        now.saturating_sub(self.delay())
    }

    /// The least timestamp that the result of a window still open at `now` can have.
    pub fn earliest_open_timestamp(&self, now: i64) -> i64 {
        let closed = self.closed_through(now);
        match self.0.kind {
            _ if closed < 0 => NEVER,
            WindowKind::Session { .. } => closed + 1,
            WindowKind::Sliding { size } => closed + 1 - size,
            _ => self.first_window(closed).map_or(NEVER, |(start, _)| start),
        }
    }

    /// The first tumbling, hopping or calendar window that holds `time`.
    pub fn first_window(&self, time: i64) -> Result<Bounds, String> {
        let of = |hops: Hops| Ok((hops.first_start(time), hops.first_start(time).saturating_add(hops.size)));
        match &self.0.kind {
            &WindowKind::Tumbling { size } => of(Hops { size, advance: size }),
            &WindowKind::Hopping { size, advance } => of(Hops { size, advance }),
            WindowKind::Calendar { unit, zone } => time::calendar_window(time, calendar_unit(*unit), zone),
            WindowKind::Sliding { .. } | WindowKind::Session { .. } => {
                Err("these windows depend on the records".into())
            }
        }
    }

    /// The start of the tumbling, hopping or calendar window that ends at `end`.
    pub fn start_of(&self, end: i64) -> i64 {
        self.first_window(end - 1).map_or(end, |(start, _)| start)
    }

    /// Sliding windows and sessions include their end, so they close a millisecond later.
    #[inline]
    fn delay(&self) -> i64 {
        self.0.grace.saturating_add(match self.0.kind {
            WindowKind::Sliding { .. } => 1,
            WindowKind::Session { gap } => gap.saturating_add(1),
            _ => 0,
        })
    }
}

/// [`Closing::first_window`] for timestamps that mostly have the same one. Finding a calendar window is slow.
pub(super) struct FirstWindows {
    closing: Closing,
    /// Absent if windows do not overlap.
    pub advance: Option<i64>,
    /// The last answer, after the least timestamp that has it.
    recent: (i64, Bounds),
}

impl FirstWindows {
    pub fn new(closing: Closing) -> Self {
        let advance = if let WindowKind::Hopping { advance, .. } = closing.0.kind { Some(advance) } else { None };
        Self { closing, advance, recent: (0, (0, 0)) }
    }

    #[inline]
    pub fn of(&mut self, time: i64) -> Outcome<Bounds> {
        if !(self.recent.0..self.recent.1.1).contains(&time) {
            let (start, end) = self.closing.first_window(time).map_err(Fault::record)?;
            self.recent = (self.advance.map_or(start, |advance| end - advance), (start, end));
        }
        Ok(self.recent.1)
    }
}

fn calendar_unit(unit: millrace_topology::CalendarUnit) -> CalendarUnit {
    match unit {
        millrace_topology::CalendarUnit::Day => CalendarUnit::Day,
        millrace_topology::CalendarUnit::Week => CalendarUnit::Week,
        millrace_topology::CalendarUnit::Month => CalendarUnit::Month,
        millrace_topology::CalendarUnit::Year => CalendarUnit::Year,
    }
}
