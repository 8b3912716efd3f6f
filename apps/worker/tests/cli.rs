use std::process::Command;

#[test]
fn bad_settings_exit_with_2_and_name_the_key() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_greenroom-worker"));
    let output =
        command.arg("check").env_clear().env("GREENROOM_WORKER__LEESE", "5s").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("leese"));
}
