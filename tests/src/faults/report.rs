use std::{collections::BTreeMap, fmt, fs, path::PathBuf, time::Duration};

use super::{Options, check, journal::Journal};

const EXAMPLES: usize = 5;

/// What a run counted, and what it found wrong.
pub struct Report {
    options: Options,
    length: Duration,
    figures: BTreeMap<String, usize>,
    /// By check.
    violations: BTreeMap<&'static str, Vec<String>>,
    evidence: Option<PathBuf>,
}

impl Report {
    pub(super) fn new(options: Options, length: Duration) -> Self {
        let violations = check::ALL.map(|name| (name, Vec::new())).into();
        Self { options, length, figures: BTreeMap::new(), violations, evidence: None }
    }

    pub fn passed(&self) -> bool {
        self.violations.values().all(Vec::is_empty)
    }

    /// The sum of the figures whose names start with `name`.
    pub fn figure(&self, name: &str) -> usize {
        self.figures.iter().filter(|(key, _)| key.starts_with(name)).map(|(_, count)| count).sum()
    }

    pub(super) fn count(&mut self, name: impl Into<String>, more: usize) {
        *self.figures.entry(name.into()).or_default() += more;
    }

    pub(super) fn fail(&mut self, check: &'static str, evidence: String) {
        self.violations.entry(check).or_default().push(evidence);
    }

    /// Puts the faults' times and every violation beside the processes' logs.
    pub(super) fn keep_evidence(&mut self, journal: &Journal, folder: PathBuf) {
        let faults =
            journal.faults.all().into_iter().map(|it| (it.span, format!("{:?}", it.fault)));
        let stalls = journal.stalls.all().into_iter().map(|span| (span, "a stall".into()));
        let mut lines: Vec<_> =
            faults.chain(stalls).map(|(span, what)| format!("{span} {what}\n")).collect();
        lines.sort();
        fs::write(folder.join("faults.txt"), lines.concat()).unwrap();
        fs::write(folder.join("violations.txt"), format!("{:#?}", self.violations)).unwrap();
        self.evidence = Some(folder);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {}, {} s\n", self.options.seed, self.length.as_secs())?;
        for (name, count) in &self.figures {
            writeln!(f, "{count:>9}  {name}")?;
        }
        writeln!(f)?;
        for (check, violations) in &self.violations {
            match violations.len() {
                0 => writeln!(f, "ok      {check}")?,
                count => writeln!(f, "FAILED  {check} ({count})")?,
            }
            violations.iter().take(EXAMPLES).try_for_each(|one| writeln!(f, "          {one}"))?;
        }
        self.evidence.iter().try_for_each(|folder| {
            writeln!(f, "\nThe logs and the faults' times are in {}", folder.display())
        })
    }
}
