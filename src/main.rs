fn main() -> std::process::ExitCode {
    git_prose::run()
}
