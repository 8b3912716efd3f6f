//! The services that events are sent to.

mod braze;
mod inbox;
mod json;
mod mixpanel;
mod webhook;

pub use braze::{Braze, RateLimitHeaders};
pub use inbox::Received;
pub use mixpanel::Mixpanel;
pub use webhook::Webhook;

/// The methods of every destination's handle, whose `service` field has an `inbox`.
macro_rules! destination {
    ($handle:ty) => {
        $crate::server::deref_to_server!($handle);

        impl $handle {
            /// Every accepted copy that is still kept, in arrival order.
            pub fn events(&self) -> Vec<$crate::Received> {
                self.service.inbox.events()
            }

            /// Accepted copies, duplicates included.
            pub fn event_count(&self) -> usize {
                self.service.inbox.event_count()
            }

            /// Accepted events, each counted once.
            pub fn unique_count(&self) -> usize {
                self.service.inbox.unique_count()
            }

            /// How many events and requests are remembered.
            pub fn keep(&self, keep: $crate::Keep) {
                self.service.inbox.keep(keep);
                self.server.keep(keep);
            }

            /// Calls `listener` for each accepted copy, before its request is answered.
            pub fn on_event(&self, listener: impl Fn(&$crate::Received) + Send + Sync + 'static) {
                self.service.inbox.listen(std::sync::Arc::new(listener));
            }
        }
    };
}
use destination;
