//! Carries out the plan, and records when each fault struck.

use std::{collections::HashMap, time::Duration};

use futures::future::join_all;
use greenroom_stand_ins::{Fault as Misbehaviour, Server};
use tokio::{sync::Mutex, time::sleep};

use super::{
    journal::{Injected, Span, now},
    plan::{Fault, GAP, Node},
    proxy::Cut,
    stage::Stage,
    vendors::Destination,
};

/// What a fault takes hold of. Faults with the same target wait for one another.
#[derive(PartialEq, Eq, Hash)]
enum Target {
    Process(Node),
    Link(Node),
    MySql,
    Destination(Destination),
    BrazeUsers,
    Sources,
}

fn target(fault: &Fault) -> Target {
    match *fault {
        Fault::Kill(node) | Fault::Freeze(node) => Target::Process(node),
        Fault::CutConnections(node)
        | Fault::CutBeforeCommit(node)
        | Fault::CutAfterCommit(node)
        | Fault::Silence(node)
        | Fault::BlackHole(node) => Target::Link(node),
        Fault::RestartMySql { .. } => Target::MySql,
        Fault::Destination(to, _) => Target::Destination(to),
        Fault::BrazeBlocksUser(_) => Target::BrazeUsers,
        Fault::Sources(_) => Target::Sources,
    }
}

pub async fn inject_all(stage: &Stage, plan: &[(Fault, Duration)]) {
    let turns: HashMap<_, _> =
        plan.iter().map(|(fault, _)| (target(fault), Mutex::new(()))).collect();
    let turns = &turns;
    join_all(plan.iter().zip(1..).map(|((fault, length), number)| async move {
        sleep(GAP * number).await;
        let _turn = turns[&target(fault)].lock().await;
        let from = now();
        let away = inject(stage, fault, *length).await;
        stage.journal.faults.add(Injected { fault: fault.clone(), span: Span::since(from), away });
    }))
    .await;
}

/// Returns when the database was surely out of reach, if it was.
async fn inject(stage: &Stage, fault: &Fault, length: Duration) -> Option<Span> {
    let (vendors, proxy) = (&stage.vendors, |node| &stage.seats[node].proxy);
    match fault {
        Fault::Kill(node) => {
            let mut process = stage.seats[node].process.lock().await;
            stage.retire(*node, process.take().unwrap(), "KILL").await;
            sleep(length).await;
            *process = Some(stage.launch(*node).await);
        }
        Fault::Freeze(node) => {
            let process = stage.seats[node].process.lock().await;
            process.as_ref().unwrap().signal("STOP");
            sleep(length).await;
            process.as_ref().unwrap().signal("CONT");
        }
        Fault::RestartMySql { signal } => return Some(stage.mysql.restart(signal, length).await),
        Fault::CutConnections(node) => proxy(node).cut_connections(),
        Fault::CutBeforeCommit(node) | Fault::CutAfterCommit(node) => {
            let is_before = matches!(fault, Fault::CutBeforeCommit(_));
            let cut = if is_before { Cut::BeforeCommit } else { Cut::AfterCommit };
            // Some pass in between, so that the cuts fall on different kinds of transaction.
            proxy(node).set_traps([Some(cut), None, None].repeat(8));
            sleep(length).await;
            proxy(node).set_traps(Vec::new());
        }
        Fault::Silence(node) | Fault::BlackHole(node) => {
            proxy(node).set_silent(true);
            let from = now();
            sleep(length).await;
            let away = Span::since(from);
            if matches!(fault, Fault::BlackHole(_)) {
                proxy(node).lose_connections();
            }
            proxy(node).set_silent(false);
            return Some(away);
        }
        Fault::Destination(to, how) => {
            misbehave(vendors.inlets(*to).map(|inlet| &inlet.server).collect(), how, length).await;
        }
        Fault::Sources(how) => misbehave(vec![&vendors.tmdb, &vendors.sportsdb], how, length).await,
        Fault::BrazeBlocksUser(user) => {
            vendors.brazes.iter().for_each(|braze| braze.block_user(user));
            sleep(length).await;
            vendors.brazes.iter().for_each(|braze| braze.unblock_user(user));
        }
    }
    None
}

async fn misbehave(servers: Vec<&Server>, how: &Misbehaviour, length: Duration) {
    servers.iter().for_each(|server| server.fail(how.clone()));
    sleep(length).await;
    servers.iter().for_each(|server| server.heal());
}
