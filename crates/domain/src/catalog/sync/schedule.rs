use std::fmt;

use chrono::SubsecRound;
use chrono_tz::Tz;
use croner::Cron;

use super::{Agenda, NewRun, Trigger};
use crate::{Invalid, text, time, time::Timestamp};

/// A cron pattern on a time zone's wall clock.
#[derive(Debug, Clone)]
pub struct Schedule {
    pattern: Box<Cron>,
    zone: Tz,
}

impl Schedule {
    pub fn parse(pattern: &str, zone: Tz) -> Result<Self, Invalid> {
        text::check_required("schedule", pattern, 180)?;
        let pattern: Cron = pattern.trim().parse().map_err(|error| {
            Invalid::new(
                "schedule",
                format!("must be a cron pattern such as \"0 3 * * *\": {error}"),
            )
        })?;
        if pattern.find_next_occurrence(&time::now(), false).is_err() {
            return Err(Invalid::new("schedule", "names a time that never comes"));
        }
        Ok(Self { pattern: Box::new(pattern), zone })
    }

    /// The run to open now, if any. However many instants were missed, only the latest fires, and
    /// none from before the schedule was known.
    pub(super) fn due(&self, known_since: Timestamp, agenda: &Agenda) -> Option<NewRun> {
        let now = agenda.now.trunc_subsecs(0).with_timezone(&self.zone);
        let latest = self.pattern.find_previous_occurrence(&now, true).ok().map(|at| at.to_utc());
        let covered = known_since.max(agenda.last_fired.unwrap_or(known_since));
        let (trigger, scheduled_for) = match latest {
            Some(instant) if instant > covered => (Trigger::Schedule, latest),
            _ if agenda.owes_catch_up => (Trigger::CatchUp, agenda.last_fired),
            _ => return None,
        };
        Some(NewRun { scheduled_for, ..NewRun::queued(trigger) })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.pattern, self.zone)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    fn at(text: &str) -> Timestamp {
        format!("2027-{text}:00Z").parse().unwrap()
    }

    fn idle(now: Timestamp, last_fired: Option<Timestamp>) -> Agenda {
        Agenda { now, active: None, last_fired, owes_catch_up: false }
    }

    /// The instants that fire for a worker which looks every ten minutes for three days.
    fn firings(pattern: &str, zone: Tz, from: &str) -> Vec<Timestamp> {
        let (schedule, mut fired) = (Schedule::parse(pattern, zone).unwrap(), Vec::new());
        for look in 0..3 * 24 * 6 {
            let now = at(from) + TimeDelta::minutes(10 * look) + TimeDelta::milliseconds(250);
            let run = schedule.due(at(from), &idle(now, fired.last().copied()));
            fired.extend(run.and_then(|run| run.scheduled_for));
        }
        fired
    }

    #[test]
    fn a_schedule_fires_in_its_time_zone_and_not_for_the_time_before_it() {
        let expected = ["01-01T18:00", "01-02T18:00", "01-03T18:00"].map(at);
        assert_eq!(firings("0 3 * * *", Tz::Asia__Seoul, "01-01T00:00"), expected);
    }

    #[test]
    fn a_day_on_which_the_clocks_change_fires_once() {
        assert_eq!(firings("30 2 * * *", Tz::Europe__Berlin, "03-26T12:00").len(), 3);
        assert_eq!(firings("30 2 * * *", Tz::Europe__Berlin, "10-29T12:00").len(), 3);
    }

    #[test]
    fn many_missed_instants_are_caught_up_by_one_run() {
        let schedule = Schedule::parse("0 3 * * *", Tz::UTC).unwrap();
        let due = |last| schedule.due(at("01-01T00:00"), &idle(at("01-09T12:00"), Some(at(last))));
        assert_eq!(due("01-02T03:00").unwrap().scheduled_for, Some(at("01-09T03:00")));
        assert_eq!(due("01-09T03:00"), None);
    }

    #[test]
    fn an_interrupted_run_is_repeated_unless_a_newer_instant_is_due() {
        let schedule = Schedule::parse("0 3 * * *", Tz::UTC).unwrap();
        let trigger = |now| {
            let agenda = Agenda { owes_catch_up: true, ..idle(at(now), Some(at("01-02T03:00"))) };
            schedule.due(at("01-01T00:00"), &agenda).unwrap().trigger
        };
        assert_eq!(trigger("01-02T03:05"), Trigger::CatchUp);
        assert_eq!(trigger("01-03T03:05"), Trigger::Schedule);
    }

    #[test]
    fn a_pattern_that_cannot_fire_is_refused() {
        for pattern in ["daily", "0 3 * *", "0 0 30 2 *"] {
            assert_eq!(Schedule::parse(pattern, Tz::UTC).unwrap_err().field, "schedule");
        }
    }
}
