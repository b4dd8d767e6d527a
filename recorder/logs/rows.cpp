#include "recorder/logs/rows.h"

#include <algorithm>

#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/writer/destination.h"

namespace unspool::logs {
namespace {

/// The program's names are not at hand, so any word that is spelled like one may be one.
bool couldBeName(std::string_view word) {
    constexpr std::size_t longest = 40;
    return word.size() <= longest && std::ranges::count_if(word, isDigit) <= 2;
}

}  // namespace

Rows::Rows(const std::filesystem::path& path, const std::vector<MetaRow>& facts)
    : path_(path),
      writer_(path, facts),
      screen_(
          false, couldBeName, [](const ValueRow& /*row*/) {}, privacy::Environment::of_another) {
    append(MetaRow{privacy::data_key, "withheld"});
}

TextId Rows::text(const std::string& body) {
    constexpr std::size_t most_bytes = 8 << 20;
    if (body.empty()) return {};
    if (text_bytes_ > most_bytes) {
        texts_.clear();
        text_bytes_ = 0;
    }
    auto& id = texts_[body];
    if (!given(id)) {
        append(TextRow{id = next<TextId>(), {}, cut(body, limits::message, limits::cut_mark)});
        text_bytes_ += body.size() + sizeof(std::string);
    }
    return id;
}

void Rows::close() {
    writer_.close();
    if (const auto fault = metaAt(path_, "fault"); metaAt(path_, "state") == "recording" || !fault.empty())
        throw Error("its recording could not be written" + (fault.empty() ? "" : ": " + fault));
}

}  // namespace unspool::logs
