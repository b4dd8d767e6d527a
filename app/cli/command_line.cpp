#include "app/cli/command_line.h"

#include <unistd.h>
#include <CLI/CLI.hpp>

#include "app/cli/check.h"
#include "app/cli/launch.h"
#include "app/cli/read.h"
#include "app/cli/record.h"
#include "app/cli/repro.h"
#include "app/cli/verify.h"
#include "app/cli/view.h"
#include "recorder/format/log.h"
#include "recorder/report/progress.h"
#include "recorder/report/style.h"

namespace unspool::cli {
namespace {

constexpr int bad_input = 2;
constexpr const char* about_source = "For a log, the folder that has the program's files";
constexpr const char* about_force = "Replace a file even if unspool did not write it, or it has been changed";

/// Everything from the script's name, `-m` or `--` on belongs to the program, however much it looks like ours.
std::vector<std::string> takeProgram(std::vector<std::string>& arguments) {
    constexpr std::array running{"record", "check", "verify", "fix"};
    if (arguments.empty() || std::ranges::count(running, arguments[0]) == 0) return {};
    constexpr std::array with_value{"-o",     "--output", "--engine",     "--inline",
                                    "--skip", "--calls",  "--time-limit", "--patch"};
    auto start = arguments.begin() + 1;
    while (start != arguments.end() && start->starts_with('-') && *start != "--" && !start->starts_with("-m")) {
        const bool takes_value = std::ranges::count(with_value, *start) > 0;
        start += takes_value && start + 1 != arguments.end() ? 2 : 1;
    }
    std::vector<std::string> program(start, arguments.end());
    arguments.erase(start, arguments.end());
    return program;
}

}  // namespace

int run(std::vector<std::string> arguments, const Installation& installation) {
    CLI::App app("Record what torch.compile and torch.export do, and replay it.", "unspool");
    app.set_version_flag("--version", "unspool " UNSPOOL_VERSION);
    app.require_subcommand(0, 1);
    int status = 0;
    const StyleInUse style(Style::of(STDOUT_FILENO));
    ReadOptions read;
    const auto reading = [&](const char* name, const char* about, const char* file,
                             int (*command)(const ReadOptions&)) {
        auto* made = app.add_subcommand(name, about)->callback([&, command] {
            const Progress progress("Reading " + read.file);
            status = command(read);
        });
        made->add_option(file, read.file,
                         command == importLog ? "A log, or a folder of them" : "A recording, or a TORCH_TRACE log")
            ->required()
            ->type_name("");
        made->add_option("--source", read.source, about_source)->type_name("DIR");
        if (command != exportGraph && command != report && command != importLog)
            made->add_flag("--json", read.json, "Print JSON");
        if (command == exportGraph || command == report || command == summary || command == cost)
            made->add_flag("--force", read.force, about_force);
        return made;
    };

    RecordOptions recording{.program = takeProgram(arguments)};
    auto* command = app.add_subcommand("record", "Run a program, and record its traces")->callback([&] {
        status = record(recording, installation);
    });
    command->add_option("-o,--output", recording.output, "The recording, or DIR/ for one file a process")
        ->type_name("FILE")
        ->capture_default_str();
    command->add_option("--engine", recording.engine, "What traces the program: dynamo, or our own, native")
        ->type_name("NAME")
        ->capture_default_str();
    command->add_flag("--profile", recording.profile, "Also time each compiled call, for `unspool cost`");
    command->add_flag("--against-eager", recording.against_eager,
                      "Profile, and run some calls uncompiled. That changes rounding and random draws");
    command->add_flag("--keep-data", recording.keep_data, "Also store the numbers in tensors, arrays and lists");
    command->footer(
        "The program follows the options, in one of three ways:\n"
        "  unspool record [OPTIONS] SCRIPT [ARGS]\n"
        "  unspool record [OPTIONS] -m MODULE [ARGS]\n"
        "  unspool record [OPTIONS] -- COMMAND [ARGS]");

    FixOptions fixing{.program = recording.program};
    command = app.add_subcommand("fix", "Write changes that mend a program's findings, try them, and prove them")
                  ->callback([&] {
                      fixing.command = commandFor("fix", fixing.program, installation.python);
                      status = installation.fix(fixing);
                  });
    command->add_flag("--apply", fixing.apply, "Make the safe changes that were proved, in your files");
    command->add_flag("--unsafe", fixing.unsafe, "With --apply, make the other proved changes too");
    command->add_option("--patch", fixing.patch, "Judge this diff, and try nothing else")->type_name("FILE");
    command->add_option("--calls", fixing.calls, "End each run after this many compiled calls")
        ->type_name("N")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    command->add_option("--time-limit", fixing.time_limit, "For all the runs; by default 600, or as long as 12 runs")
        ->type_name("SECONDS")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    command->add_flag("--allow-network", fixing.allow_network, "Let the runs use the network");
    command->add_flag("--yes", fixing.yes, "Go on even if the runs cannot get a private copy of your files");
    command->add_option("-o,--output", fixing.output, "The recording")->type_name("FILE")->capture_default_str();
    command->add_flag("--json", fixing.json, "Print JSON");
    command->footer("The program follows the options, as for record:\n  unspool fix [OPTIONS] SCRIPT [ARGS]");

    CheckOptions checking{.program = recording.program};
    command = app.add_subcommand("check", "Forecast every blocker of a program in one run; exit with 1 if it has any")
                  ->callback([&] { status = check(checking, installation); });
    command->add_option("-o,--output", checking.output, "Keep the recording")->type_name("FILE");
    command->add_option("--inline", checking.inlined, "Trace into this module, whatever PyTorch's rules say")
        ->type_name("MODULE")
        ->delimiter(',')
        ->allow_extra_args(false);
    command->add_option("--skip", checking.skipped, "Do not trace into this module")
        ->type_name("MODULE")
        ->delimiter(',')
        ->allow_extra_args(false);
    command->add_flag("--dry-run", checking.dry_run, "Trace on fake tensors, and leave the program's state as it was");
    command->add_option("--calls", checking.calls, "End the program after this many compiled calls")
        ->type_name("N")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    command->add_flag("--json", checking.json, "Print JSON");
    command->footer("The program follows the options, as for record:\n  unspool check [OPTIONS] SCRIPT [ARGS]");

    VerifyOptions verifying{.program = recording.program};
    command = app.add_subcommand("verify", "Compare a program's compiled calls with eager; exit with 1 if one is wrong")
                  ->callback([&] { status = verify(verifying, installation); });
    command->add_option("-o,--output", verifying.output, "The recording")->type_name("FILE")->capture_default_str();
    command->add_option("--calls", verifying.calls, "End the program after this many compiled calls")
        ->type_name("N")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    command->add_option("--time-limit", verifying.time_limit, "For locating each wrong result")
        ->type_name("SECONDS")
        ->check(CLI::Range(0, INT32_MAX).description(""))
        ->capture_default_str();
    command->add_flag("--keep-data", verifying.keep_data, "Store the tensors that a repro of a wrong result needs");
    command->add_flag("--json", verifying.json, "Print JSON");
    command->footer("The program follows the options, as for record:\n  unspool verify [OPTIONS] SCRIPT [ARGS]");

    ViewOptions viewing;
    command = app.add_subcommand("view", "Replay a recording in the window")->callback([&] {
        status = view(viewing, installation);
    });
    command->add_option("FILE", viewing.files, "A recording or a log, a job's folder, or two files to compare")
        ->expected(0, 2)
        ->type_name("");
    command->add_option("--step", viewing.step, "Open at this step")->type_name("N|failure");
    command->add_option("--source", viewing.source, about_source)->type_name("DIR");
    command->add_option("--rank", viewing.rank, "In a folder, open this rank")->type_name("N");
    command->add_option("--screenshot", viewing.screenshot, "Save a picture of the window and exit; needs no display")
        ->type_name("PNG");
    command->add_flag("--force", viewing.force, about_force);

    command = reading("summary", "List the findings of a recording, or of a job's folder", "FILE", summary);
    command->add_option("--format", read.format, "text, json, github for annotations, or sarif")->type_name("FORMAT");
    command->add_flag("--all", read.all, "List every problem, with the tracer's own messages");
    command
        ->add_option("--fail-on", read.fail_on,
                     "Exit with 1 if there is an error, skip, break, recompile, hazard, or any")
        ->type_name("KIND,…")
        ->delimiter(',')
        ->allow_extra_args(false);

    command->add_option("--baseline", read.baseline, "Exit with 1 only if a finding is new or worse than in this file")
        ->type_name("FILE.json");
    command->add_option("--write-baseline", read.write_baseline, "Write the findings to a file, for --baseline")
        ->type_name("FILE.json");

    reading("import", "Keep a TORCH_TRACE log, or a folder of them, as recordings", "LOG", importLog)
        ->add_option("-o,--output", read.output, "By default run.unspool, or DIR/ for one file a process")
        ->type_name("FILE");
    reading("report", "Write one HTML page on a recording, or on a job's folder", "FILE", report)
        ->add_option("-o,--output", read.output, "By default, report.html")
        ->type_name("FILE");
    reading("sizes", "Print the history of each symbolic size", "FILE", sizes)
        ->add_option("NAME", read.subject, "Only this size, such as batch or 'x.size(1)'")
        ->type_name("");
    reading("cost", "Say where compile time went, and what the graphs became", "FILE", cost)
        ->add_option("--trace", read.output, "Also write the compiles and the timed calls, for Perfetto")
        ->type_name("FILE.json");

    ReproOptions reproducing;
    command =
        app.add_subcommand(
               "repro",
               "Write a small script for a bug report. This needs PyTorch, and runs the code that the recording names")
            ->callback([&] { status = repro(reproducing, installation); });
    command->add_option("FILE", reproducing.file, "A recording that you trust")->required()->type_name("");
    command
        ->add_option("--finding", reproducing.finding, "Which finding, from 1; by default the first that has a graph")
        ->type_name("N")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    command->add_option("--time-limit", reproducing.time_limit, "For shrinking the graph")
        ->type_name("SECONDS")
        ->check(CLI::Range(0, INT32_MAX).description(""))
        ->capture_default_str();
    command->add_option("-o,--output", reproducing.output, "The script")->type_name("FILE")->capture_default_str();
    command->add_flag("--force", reproducing.force, about_force);

    reading("why", "Say what became of a function, and why", "FILE", explainFunction)
        ->add_option("NAME", read.subject, "A function, a qualified name, or FILE:LINE")
        ->required()
        ->type_name("");
    reading("show", "Print the frames, stacks, locals and cells at a step", "FILE", show)
        ->add_option("STEP", read.subject, "A number from 1, or 'failure'")
        ->required()
        ->type_name("");

    command = reading("export", "Write a graph as Python, DOT, SVG or JSON", "FILE", exportGraph);
    command->add_option("--format", read.format, "py, dot, svg or json; by default the output's extension, or py")
        ->type_name("FORMAT");
    auto* graph =
        command->add_option("--graph", read.graph, "Which graph, from 1, or 'all' with -o DIR; by default the first")
            ->type_name("N|all");
    command->add_option("--step", read.subject, "The partial graph at this step")
        ->type_name("N|failure")
        ->excludes(graph);
    command->add_option("--stage", read.stage, "dynamo, forward, backward, optimised or code; by default dynamo")
        ->type_name("STAGE");
    command->add_option("-o,--output", read.output, "By default, standard output")->type_name("PATH");

    reading("diff", "Compare two recordings; exit with 1 if they differ", "A", compare)
        ->add_option("B", read.subject, "A later recording")
        ->required()
        ->type_name("");

    try {
        std::reverse(arguments.begin(), arguments.end());
        app.parse(arguments);
        if (!app.get_subcommands().empty()) return status;
        std::cerr << app.help();
    } catch (const CLI::Success& asked) {
        return app.exit(asked);
    } catch (const CLI::ParseError& error) {
        tellUser(std::string(error.what()) + " (see --help)");
    } catch (const std::exception& error) {
        tellUser(error.what());
    }
    return bad_input;
}

}  // namespace unspool::cli
