fn main() -> std::process::ExitCode {
    gpuveil::cli::run()
}
