use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{Destination, line::Line, ports::Registry};
use crate::{
    Result,
    outage::{OutageLog, answered},
};

/// This process's lines to its destinations, kept in step with the other processes'.
#[derive(Clone)]
pub struct Lines {
    pub(super) all: Vec<Arc<Line>>,
    registry: Arc<dyn Registry>,
    urgent_news: Arc<Notify>,
}

/// How soon a pause, a vendor's hold or a due retry reaches every process.
const EXCHANGE_EVERY: Duration = Duration::from_millis(250);

impl Lines {
    /// Waits until every running process has had a chance to read what was just stored.
    pub(super) async fn let_news_spread() {
        tokio::time::sleep(EXCHANGE_EVERY * 2).await;
    }

    /// Records these destinations' subscriptions. No other is removed, so a process with older or
    /// wrong settings loses nobody's events.
    pub async fn open(destinations: Vec<Destination>, registry: Arc<dyn Registry>) -> Result<Self> {
        for destination in &destinations {
            registry.record(&destination.subscription).await?;
        }
        let urgent_news = Arc::new(Notify::new());
        let line =
            |destination| Arc::new(Line::new(destination, registry.clone(), urgent_news.clone()));
        let lines =
            Self { all: destinations.into_iter().map(line).collect(), registry, urgent_news };
        lines.exchange().await?;
        Ok(lines)
    }

    pub(super) fn only(&self, wanted: impl Fn(&Destination) -> bool) -> Self {
        Self {
            all: self.all.iter().filter(|line| wanted(&line.destination)).cloned().collect(),
            ..self.clone()
        }
    }

    pub(super) fn stir(&self, destination: &str) {
        if let Some(line) = self.all.iter().find(|line| line.name() == destination) {
            line.stirred.notify_one();
        }
    }

    /// Keeps the lines in step for as long as `work` runs, and passes on their last reports.
    pub(super) async fn in_step_during(&self, work: impl Future<Output = ()>) {
        let done = CancellationToken::new();
        let work = async {
            work.await;
            done.cancel();
        };
        let exchanges = async {
            let mut log = OutageLog::new("reading the destinations' state");
            while !self.all.is_empty() && !done.is_cancelled() {
                tokio::select! {
                    () = tokio::time::sleep(EXCHANGE_EVERY) => {}
                    () = self.urgent_news.notified() => {}
                    () = done.cancelled() => {}
                }
                log.note(self.exchange().await);
            }
        };
        tokio::join!(work, exchanges);
    }

    async fn exchange(&self) -> Result<()> {
        for line in &self.all {
            if let Some(report) = line.take_report()
                && let Err(error) = answered(self.registry.report(line.name(), &report)).await
            {
                line.restore_report(report);
                return Err(error);
            }
        }
        for standing in answered(self.registry.standings()).await? {
            self.all
                .iter()
                .filter(|line| line.name() == standing.name)
                .for_each(|line| line.follow(&standing));
        }
        Ok(())
    }
}
