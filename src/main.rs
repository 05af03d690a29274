fn main() -> std::process::ExitCode {
    gpuveil::run_cli()
}
