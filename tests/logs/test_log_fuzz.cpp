// Damages a real TORCH_TRACE log at random, and reads it in every way. The only allowed failure is an `Error` from the
// import: what that has written must be whole. UNSPOOL_FUZZ_ROUNDS makes the run longer.
#include <QDir>
#include <QTemporaryDir>
#include <QtTest/QTest>
#include <fstream>
#include <random>

#include "recorder/export/export.h"
#include "recorder/logs/input.h"
#include "recorder/report/annotations.h"
#include "recorder/report/cost.h"
#include "recorder/report/json.h"
#include "recorder/report/sizes.h"
#include "recorder/report/terminal.h"

using namespace unspool;

class TestLogFuzz : public QObject {
    Q_OBJECT

    std::mt19937 random_;
    std::vector<std::string> lines_;

    std::size_t below(std::size_t end) { return random_() % std::max<std::size_t>(end, 1); }

    void damage(std::string& line) {
        static const std::vector<std::string> pieces{"",
                                                     "\"",
                                                     "]",
                                                     "[",
                                                     "{",
                                                     "(",
                                                     ")",
                                                     "-1",
                                                     "null",
                                                     "1e999",
                                                     "\xff",
                                                     "\n",
                                                     ":",
                                                     "'",
                                                     "99999999999999999999",
                                                     "\t",
                                                     " in ",
                                                     "  # ",
                                                     std::string(3000, '['),
                                                     std::string(1, '\0')};
        const auto at = below(line.size());
        const auto digit = line.find_first_of("0123456789", at);
        const auto value = line.find("\": ", at);
        switch (below(5)) {
            case 0: line.resize(at); break;
            case 1: line.replace(at, below(12), pieces[below(pieces.size())]); break;
            case 2: line = lines_[below(lines_.size())]; break;
            case 3: line.replace(std::min(digit, line.size()), 1, std::to_string(below(12))); break;
            default:
                line.insert(std::min(value, line.size()),
                            "\": " + std::string(below(2) == 0 ? "[7]" : "\"\"") + ", \"was");
        }
    }

    static void readEverything(const Recording& recording) {
        summaryText(recording, Detail::all);
        summaryJson(recording);
        sizesText(recording, "");
        costText(recording);
        costJson(recording);
        whyText(recording, why(recording, "solve"));
        for (const auto& row : numberedGraphs(recording)) {
            for (const auto format : {ExportFormat::py, ExportFormat::dot, ExportFormat::json})
                exportText(recording, finishedGraph(recording, row.id), format);
        }
    }

private slots:
    void initTestCase() {
        const auto logs = QDir(RECORDING).entryInfoList(QDir::Files, QDir::Time);
        QVERIFY(!logs.isEmpty());
        std::ifstream file(logs.front().filePath().toStdString());
        for (std::string line; std::getline(file, line);) lines_.push_back(line);
    }

    void aDamagedLogGivesAWholeRecording() {
        const QTemporaryDir folder;
        const auto path = folder.filePath("damaged.log").toStdString();
        const int rounds = std::max(qEnvironmentVariableIntValue("UNSPOOL_FUZZ_ROUNDS") / 4, 25);
        int with_findings = 0;
        for (int round = 0; round < rounds; ++round) {
            random_.seed(static_cast<unsigned>(round));
            const auto one_in = std::size_t{2} << below(7);
            std::ofstream file(path, std::ios::binary);
            for (auto line : lines_) {
                if (below(one_in) == 0) damage(line);
                file << line << '\n';
            }
            file.close();
            std::optional<logs::Input> input;
            try {
                input.emplace(path, round % 2 == 0 ? SOURCES : "");
            } catch (const Error& error) {
                QVERIFY2(std::string(error.what()).ends_with("nor a TORCH_TRACE log"), error.what());
                continue;
            }
            for (const auto& each : input->recordings()) readEverything(Recording(each));
            const auto all = annotationsOf(readJob(input->recordings()));
            QCOMPARE(std::ranges::count(githubText(all), '\n'), std::ssize(all));
            with_findings += all.empty() ? 0 : 1;
        }
        QVERIFY(with_findings > rounds / 2);
    }
};

QTEST_GUILESS_MAIN(TestLogFuzz)
#include "test_log_fuzz.moc"
