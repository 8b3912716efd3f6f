//! The sandbox's panel. The console only draws it: a production API has nothing behind it.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Extension;
use greenroom_domain::{Actor, Error};
use maud::{Markup, html};

use super::{
    HOME, Operator,
    fields::Fields,
    screen::Done,
    widgets::{Tone, hidden, pill},
};
use crate::problem::Answer;

/// Things to try, which the console's overview offers as buttons.
#[async_trait]
pub trait Playground: Send + Sync {
    fn controls(&self) -> Vec<Control>;

    /// Takes a control's name and one of its buttons, and says in a sentence what happened.
    async fn press(&self, actor: &Actor, control: &str, button: &str) -> Result<String, Error>;
}

pub struct Control {
    pub name: String,
    pub state: &'static str,
    pub is_broken: bool,
    pub buttons: Vec<&'static str>,
}

pub type Sandbox = Option<Extension<Arc<dyn Playground>>>;

pub fn panel(playground: &dyn Playground, back: &str) -> Markup {
    html! {
        section #playground aria-label="Sandbox" {
            p {
                strong { "Sandbox. " }
                "Start some traffic, take a stand-in down and watch its backlog rise. Then bring it back."
            }
            .controls {
                @for control in playground.controls() {
                    form method="post" action="/console/playground" aria-label=(control.name) {
                        (hidden("control", &control.name))
                        (hidden("back", back))
                        .title {
                            strong { (control.name) }
                            (pill(if control.is_broken { Tone::Bad } else { Tone::Idle }, control.state))
                        }
                        .actions {
                            @for button in control.buttons {
                                button.compact.primary[control.is_broken] name="button" value=(button) { (button) }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub async fn press(Extension(actor): Operator, sandbox: Sandbox, fields: Fields) -> Answer<Done> {
    let playground = sandbox.ok_or(Error::NotFound("sandbox"))?;
    let [control, button] = ["control", "button"].map(|name| fields.get(name).unwrap_or_default());
    Ok(Done::new(fields.back(HOME), playground.press(&actor, control, button).await?))
}
