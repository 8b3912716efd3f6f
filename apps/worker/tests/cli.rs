use std::process::Command;

#[test]
fn bad_settings_exit_with_2_and_name_the_key_at_any_level_of_logging() {
    for level in ["", "off", "warning", "another_program=debug"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_greenroom-worker"));
        let variables =
            [("GREENROOM_WORKER__LEESE", "5s"), ("GREENROOM_CONFIG", ""), ("RUST_LOG", level)];
        let output = command.arg("check").env_clear().envs(variables).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("leese"), "{level}: {output:?}");
    }
}
