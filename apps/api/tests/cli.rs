#![cfg(test)]

use std::process::{Command, Output};

fn api(args: &[&str], secret: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_greenroom-api"));
    command.args(args).env_clear().env("GREENROOM_AUTH__SECRET", secret).output().unwrap()
}

#[test]
fn token_prints_a_token_and_nothing_else() {
    let output = api(&["token", "--sub", "c-1", "--role", "creator"], &"0".repeat(32));
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
    assert_eq!((printed.lines().count(), printed.split('.').count()), (1, 3));
}

#[test]
fn there_is_no_default_secret() {
    for args in [&["serve"][..], &["token", "--sub", "c-1", "--role", "admin"]] {
        let output = api(args, "");
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("auth.secret"));
    }
}
