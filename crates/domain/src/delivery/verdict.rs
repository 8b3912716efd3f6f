/// A vendor's answer to a request that it understood.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Receipt {
    pub status: u16,
    /// One for each event, in the request's order.
    pub verdicts: Vec<Verdict>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    /// Named by the vendor, with its reason.
    Refused(String),
    /// Some event of the request was refused for this reason, and the vendor does not say which.
    InDoubt(String),
    /// Left out because others in the request were refused. It is sent again.
    NotTaken,
}

impl Receipt {
    pub fn uniform(status: u16, events: usize, verdict: Verdict) -> Self {
        Self { status, verdicts: vec![verdict; events] }
    }

    /// Marks the event that the vendor named, and says whether the request had such an event.
    pub fn refuse(&mut self, index: usize, reason: &str) -> bool {
        match self.verdicts.get_mut(index) {
            Some(Verdict::Refused(reasons)) => *reasons = format!("{reasons}; {reason}"),
            Some(verdict) => *verdict = Verdict::Refused(reason.into()),
            None => return false,
        }
        true
    }

    /// Changes the verdict on each event that is taken to be accepted.
    pub fn withdraw_acceptance(&mut self, instead: &Verdict) {
        let accepted = self.verdicts.iter_mut().filter(|verdict| **verdict == Verdict::Accepted);
        accepted.for_each(|verdict| *verdict = instead.clone());
    }

    pub fn refused(&self) -> usize {
        self.verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Refused(_))).count()
    }
}
