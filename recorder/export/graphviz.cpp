#include "recorder/export/graphviz.h"

#include <unistd.h>

#include <dlfcn.h>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "recorder/export/parsed.h"
#include "recorder/format/process.h"
#include "recorder/format/text.h"
#include "recorder/storage/database.h"

namespace unspool {
namespace {

/// Files rather than pipes, so that neither side can block the other.
class Scratch {
public:
    Scratch() {
        if (!file_) throw Error("cannot make a temporary file for Graphviz");
    }
    int descriptor() const { return fileno(file_.get()); }

    void write(const std::string& text) {
        if (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size() ||
            std::fseek(file_.get(), 0, SEEK_SET) != 0) {
            throw Error("cannot write a temporary file for Graphviz");
        }
    }

    std::string read() const {
        std::string text(static_cast<std::size_t>(lseek(descriptor(), 0, SEEK_END)), '\0');
        text.resize(static_cast<std::size_t>(std::max<ssize_t>(pread(descriptor(), text.data(), text.size(), 0), 0)));
        return text;
    }

private:
    std::unique_ptr<FILE, int (*)(FILE*)> file_{std::tmpfile(), std::fclose};
};

/// A wheel has Graphviz in a folder beside this code's own file. Empty for a build that uses the system's.
std::filesystem::path bundledGraphviz() {
    Dl_info own{};
    if (dladdr(reinterpret_cast<void*>(&bundledGraphviz), &own) == 0 || own.dli_fname == nullptr) return {};
    const auto folder = std::filesystem::path(own.dli_fname).parent_path() / "_bundled/graphviz";
    return folder.is_absolute() && access((folder / "dot").c_str(), X_OK) == 0 ? folder : "";
}

std::string runDot(const std::string& dot, const std::string& format, const ShouldStop& should_stop) try {
    std::array<Scratch, 3> streams;
    streams[0].write(dot);
    ProcessOptions options;
    for (int stream = 0; stream < 3; ++stream) options.descriptors[stream] = streams.at(stream).descriptor();
    const auto bundled = bundledGraphviz();
    if (!bundled.empty())
        options.variables = {{"GVBINDIR", bundled.string()}, {"LD_LIBRARY_PATH", ""}, {"LD_PRELOAD", ""}};
    Process graphviz({(bundled / "dot").string(), format}, options);
    while (!graphviz.poll()) {
        if (should_stop && should_stop()) throw Cancelled();
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    if (graphviz.wait().failed()) throw Error("Graphviz failed: " + std::string(firstLine(streams[2].read())));
    return streams[1].read();
} catch (const CannotStart&) {
    throw GraphvizMissing();
}

/// Not strtod, which follows the user's locale.
std::vector<double> numbersIn(std::string_view text) {
    std::vector<double> numbers;
    for (const auto group : split(text, ' ')) {
        for (const auto piece : split(group, ',')) {
            double number = 0;
            if (std::from_chars(piece.data(), piece.data() + piece.size(), number).ec == std::errc())
                numbers.push_back(number);
        }
    }
    return numbers;
}

}  // namespace

std::string toSvg(const std::string& dot, const ShouldStop& should_stop) {
    return runDot(dot, "-Tsvg", should_stop);
}

Layout layOut(const std::string& dot, const ShouldStop& should_stop) {
    constexpr double points_an_inch = 72;
    const auto json = Json::parse(runDot(dot, "-Tjson0", should_stop));
    Layout layout;
    std::map<int, std::size_t> boxes;
    for (const auto& object : json.value("objects", Json::array())) {
        const auto name = object.at("name").get<std::string>();
        const auto number = std::stoul(name.substr(name.find_first_of("0123456789")));
        const auto numbers = [&](const char* key) { return numbersIn(object.at(key).get<std::string>()); };
        if (name.starts_with("cluster")) {
            const auto box = numbers("bb");
            layout.groups[number] = {box.at(0), -box.at(3), box.at(2) - box.at(0), box.at(3) - box.at(1)};
            continue;
        }
        const auto centre = numbers("pos");
        const double width = numbers("width").at(0) * points_an_inch;
        const double height = numbers("height").at(0) * points_an_inch;
        layout.boxes[number] = {centre.at(0) - width / 2, -centre.at(1) - height / 2, width, height};
        boxes[object.at("_gvid").get<int>()] = number;
    }
    for (const auto& edge : json.value("edges", Json::array())) {
        const auto numbers = numbersIn(edge.value("pos", ""));  // the arrow's tip, then the curve
        if (numbers.size() < 10) continue;
        auto& made = layout.edges.emplace_back(Layout::Edge{
            boxes.at(edge.at("tail").get<int>()), boxes.at(edge.at("head").get<int>()), {}, {numbers[0], -numbers[1]}});
        for (std::size_t at = 2; at + 1 < numbers.size(); at += 2)
            made.curve.push_back({numbers[at], -numbers[at + 1]});
    }
    return layout;
}

}  // namespace unspool
