#![cfg(test)]

use greenroom_tests::faults::{Options, run};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MySQL"]
async fn nothing_is_lost_through_every_kind_of_fault() {
    let report = run(Options { seed: 1, events: 5_000, faults: 32 }).await;

    assert!(report.passed(), "{report}");
    // A run in which the faults disturbed nothing would prove nothing.
    for figure in ["repeats", "leases that ran out", "COMMITs cut", "503s", "syncs: completed"] {
        assert!(report.figure(figure) > 0, "no {figure}:\n{report}");
    }
}
