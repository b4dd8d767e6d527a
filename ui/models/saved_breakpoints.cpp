#include "ui/models/saved_breakpoints.h"

#include <QFileInfo>
#include <QUrl>

#include "ui/models/strings.h"

namespace unspool::ui {
namespace {

QString keyOf(const Recording& recording) {
    return "breakpoints/" + QUrl::toPercentEncoding(QFileInfo(fromPath(recording.name())).absoluteFilePath());
}

}  // namespace

void saveBreakpoints(Preferences& preferences, const Recording& recording, const std::vector<Breakpoint>& breakpoints) {
    QVariantList saved;
    for (const auto& each : breakpoints) {
        saved.append(QVariantMap{{"kind", static_cast<int>(each.kind)},
                                 {"name", QByteArray::fromStdString(each.name)},
                                 {"path", QByteArray::fromStdString(each.line.path)},
                                 {"line", each.line.line},
                                 {"condition", QByteArray::fromStdString(each.condition)},
                                 {"enabled", each.enabled},
                                 {"token", QByteArray::fromStdString(recording.facts().token)},
                                 {"owner", static_cast<qlonglong>(raw(each.slot.owner))},
                                 {"part", static_cast<int>(each.slot.kind)},
                                 {"key", static_cast<qlonglong>(each.slot.key)}});
    }
    preferences.set(keyOf(recording), saved.isEmpty() ? QVariant() : saved);
}

std::vector<Breakpoint> savedBreakpoints(const Preferences& preferences, const Recording& recording) {
    std::vector<Breakpoint> all;
    for (const auto& each : preferences.value(keyOf(recording)).toList()) {
        const auto saved = each.toMap();
        const auto text = [&](const char* key) { return saved[key].toByteArray().toStdString(); };
        const auto kind = static_cast<Breakpoint::Kind>(saved["kind"].toInt());
        if (kind > Breakpoint::Kind::watch ||
            (kind == Breakpoint::Kind::watch && text("token") != recording.facts().token))
            continue;
        all.push_back({kind,
                       text("name"),
                       {fileAt(recording, text("path")), text("path"), saved["line"].toInt()},
                       {OwnerId{saved["owner"].toLongLong()}, static_cast<SlotKind>(saved["part"].toInt()),
                        saved["key"].toLongLong()},
                       {},
                       text("condition"),
                       saved["enabled"].toBool()});
    }
    return all;
}

}  // namespace unspool::ui
