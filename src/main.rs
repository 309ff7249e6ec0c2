fn main() -> std::process::ExitCode {
    podberth::run(std::env::args_os().skip(1))
}
