use std::collections::VecDeque;

/// How much a stand-in remembers of its requests and events. Counts cover them all in every mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    #[default]
    Everything,
    /// For a long-running demo.
    Latest(usize),
    /// For benchmarks.
    Counts,
}

/// Numbered entries, of which the oldest may be forgotten.
pub(crate) struct History<T> {
    capacity: usize,
    count: usize,
    kept: VecDeque<T>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self { capacity: usize::MAX, count: 0, kept: VecDeque::new() }
    }
}

impl<T> History<T> {
    pub fn keep(&mut self, keep: Keep) {
        self.capacity = match keep {
            Keep::Everything => usize::MAX,
            Keep::Latest(n) => n,
            Keep::Counts => 0,
        };
        self.kept.drain(..self.kept.len().saturating_sub(self.capacity));
    }

    /// Returns the entry's number. The entry is built only if it will be kept.
    pub fn push(&mut self, entry: impl FnOnce() -> T) -> usize {
        if self.capacity > 0 {
            if self.kept.len() == self.capacity {
                self.kept.pop_front();
            }
            self.kept.push_back(entry());
        }
        self.count += 1;
        self.count - 1
    }

    pub fn get_mut(&mut self, number: usize) -> Option<&mut T> {
        let forgotten = self.count - self.kept.len();
        self.kept.get_mut(number.checked_sub(forgotten)?)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.kept.iter()
    }
}
