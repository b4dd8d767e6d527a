// The window on a real recording of fixtures/tour.py.
#include <QClipboard>
#include <QFileDialog>
#include <QGraphicsItem>
#include <QInputDialog>
#include <QListWidget>
#include <QMenu>
#include <QMimeData>
#include <QProgressDialog>
#include <QSettings>
#include <QStatusBar>
#include <QTemporaryDir>
#include <QTimer>
#include <QTreeWidget>
#include <random>

#include "tests/ui/driver.h"
#include "ui/widgets/graph_view.h"
#include "ui/widgets/timeline.h"

using namespace unspool;
using namespace unspool::ui;

class TestWindow : public QObject {
    Q_OBJECT

    QTemporaryDir folder_;

    QString editedCopy(const QString& name, const char* sql) const {
        auto path = folder_.filePath(name);
        QFile::remove(path);
        QFile::copy(RECORDING, path);
        Database(path.toStdString(), Database::Access::write).execute(sql);
        return path;
    }

    static void chooseFile(Driver& user, const QString& path) {
        auto* dialog = user.window.findChildren<QFileDialog*>().last();
        // Typing would race with the list of completions.
        auto* field = dialog->findChild<QLineEdit*>("fileNameEdit");
        field->setText(path);
        QTest::keyClick(field, Qt::Key_Return);
        user.settle();
    }

private slots:
    void initTestCase() {
        QApplication::setOrganizationName("unspool-test");
        QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
        QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, folder_.path());
    }

    void itOpensOnTheFailure() {
        Driver user;
        QCOMPARE(user.line(), "if peak > ceiling:");
        QVERIFY(user.prose("Explanation").contains("branches on a tensor's value"));
        QCOMPARE(user.rows("Frames").size(), 4);
        QVERIFY(user.rows("Frames").last().contains("your call"));
        QVERIFY(user.rows("Stack").first().startsWith("bool[] cpu"));
        QVERIFY(
            user.rows("Locals and cells").filter("calls | 1 | cell").first().contains("shared by make_limiter, limit"));
        user.show("Bytecode");
        QCOMPARE(user.mark("Bytecode", "POP_JUMP"), Mark::current);
        user.press("Alt+7");
        QVERIFY(user.prose("Why").contains("limit could not be inlined"));
        user.press("Alt+8");
        QVERIFY(user.prose("Message").contains("symbolic_convert.py"));
    }

    void arrowsStepByInstructionAndChangesAreMarked() {
        Driver user;
        const auto start = user.cursor().step();
        QCOMPARE(user.mark("Stack", "bool[]"), Mark::pushed);
        QCOMPARE(user.mark("Stack", "30.0"), Mark::popped);
        user.press("Left");
        QCOMPARE(user.cursor().step(), start - 1);
        user.press("Right");
        QCOMPARE(user.cursor().step(), start);
        user.press("Right");
        QVERIFY(user.status().contains("end of the recording"));
        user.press("Shift+F10, F10");
        QCOMPARE(user.mark("Locals and cells", "peak"), Mark::written);
    }

    void intoOverAndOutGoBothWays() {
        Driver user;
        const QList<std::pair<QString, QString>> moves{{"Shift+F10", "peak = scores.abs().max()"},
                                                       {"Shift+F12", "return limit(scores)"},
                                                       {"Shift+F10", "scores = x @ x.T"},
                                                       {"Shift+F10", "limit = make_limiter(30.0)"},
                                                       {"F11, F11", "calls = 0"},
                                                       {"F12", "limit = make_limiter(30.0)"},
                                                       {"Shift+F11", "return limit"},
                                                       {"F12, F10", "scores = x @ x.T"}};
        for (const auto& [keys, line] : moves) {
            for (const auto& key : keys.split(", ")) user.press(key);
            if (user.line().startsWith("def ")) user.press("F11");
            QCOMPARE(user.line(), line);
        }
    }

    void myCodeOnlyPassesThroughLibraries() {
        Driver user;
        user.clickLine("Source", "x = block(x)");
        user.press("F11");
        QCOMPARE(user.cursor().frame()->function, "forward");
        user.clickLine("Source", "hidden = self.project(x)");
        user.press("F11");
        QCOMPARE(user.line(), "return x + hidden.relu()");
        user.press("Ctrl+M");
        user.press("Shift+F11");
        user.press("Shift+F11");
        QVERIFY(user.line().contains("F.linear"));
        user.press("Ctrl+M");
        QCOMPARE(user.line(), "hidden = self.project(x)");
        QVERIFY(user.rows("Frames").first().contains("library frame"));
    }

    void anyFrameCanBeChosenAndShowsItsArguments() {
        Driver user;
        user.clickRow("Frames", "attend");
        QCOMPARE(user.line(), "return limit(scores)");
        QVERIFY(user.rows("Stack").join(' ').contains("nested function"));
        user.clickRow("Locals and cells", "Arguments as bound", true);
        QVERIFY(user.rows("Locals and cells").last().contains("by position 1"));
        user.press("Ctrl+Down");
        QCOMPARE(user.cursor().frame()->function, "entry");
        user.press("Ctrl+Up");
        QCOMPARE(user.cursor().frame()->function, "attend");
    }

    void generatorsWaitAndExceptionsUnwind() {
        Driver user;
        user.clickLine("Source", "raise ValueError");
        user.press("F12");
        user.press("Left");
        QVERIFY(user.rows("Locals and cells").first().startsWith("raises | ValueError('<b>odd</b>')"));
        user.clickRow("Frames", "powers | (suspended)");
        QCOMPARE(user.line(), "yield x");
    }

    void breakpointsStopOnLinesFunctionsOpcodesAndProblems() {
        Driver user;
        user.clickLine("Source", "total += 1", true);
        user.press("Shift+F5");
        QVERIFY(user.rows("Locals and cells").filter("total | 11").size() == 1);
        user.press("Shift+F5");
        user.press("F5");
        QVERIFY(user.rows("Locals and cells").filter("total | 11").size() == 1);
        user.press("F9");
        QVERIFY(user.cursor().breakpoints().empty());
        const auto run_to = [&](int kind, const QString& name) {
            user.press("Ctrl+F9");
            user.named<QComboBox>("Breakpoint kind").setCurrentIndex(kind);
            user.enter(user.named<QLineEdit>("Breakpoint name"), name);
            user.press("F5");
            user.clickRow("Breakpoints", name);
            user.press("F9");
        };
        run_to(0, "refuse");
        QCOMPARE(user.cursor().frame()->function, "refuse");
        run_to(2, "break");
        QCOMPARE(user.cursor().frame()->function, "noisy");
        run_to(1, "store_deref");
        QCOMPARE(user.line(), "calls = 0");
        QVERIFY(user.cursor().breakpoints().empty());
    }

    void aCellHasAWatchAHistoryAndItsValueAnOrigin() {
        Driver user;
        user.clickRow("Locals and cells", "calls");
        user.press("Shift+F9");
        user.press("Shift+F5");
        QCOMPARE(user.line(), "calls += 1");
        user.press("Shift+F5");
        QCOMPARE(user.line(), "calls = 0");
        user.press("Ctrl+H");
        QCOMPARE(user.rows("History").size(), 3);
        QCOMPARE(user.rows("History").first(), "Writes of calls");
        user.clickRow("History", "calls += 1");
        QCOMPARE(user.line(), "calls += 1");
        user.clickRow("Locals and cells", "scores");
        user.press("Ctrl+I");
        QCOMPARE(user.line(), "scores = x @ x.T");
        user.press("Alt+Left");
        QCOMPARE(user.line(), "calls += 1");
        user.press("Alt+Right");
        QCOMPARE(user.line(), "scores = x @ x.T");
    }

    void problemsCallsAndLinksMoveTheCursor() {
        Driver user;
        user.press("Ctrl+2");
        user.clickRow("Findings", "solve");
        const auto why = user.prose("Why");
        QVERIFY2(why.section('\n', 1, 1).startsWith("solve is not compiled") && why.contains("inside the for"),
                 qPrintable(why));
        QVERIFY(!why.contains("No rule skips it"));
        user.clickLink("Explanation", "tour.py:72");
        QCOMPARE(user.line(), "for _ in range(3):");
        user.press("Shift+F8");
        QCOMPARE(user.cursor().frame()->function, "noisy");
        user.press("F8");
        user.press("F8");
        QVERIFY(user.prose("Explanation").contains("weight.size(0) was 2, and is now 3"));
        user.press("Alt+9");
        QVERIFY(user.rows("Guards").first().startsWith("weight.size(0) was 2, and is now 3"));
        QVERIFY(!user.rows("Guards").filter("weight | TENSOR_MATCH").isEmpty());
        QVERIFY(user.rows("Guards").filter("\\n").isEmpty());
        user.press("Ctrl+1");
        user.press("Ctrl+B");
        QVERIFY(!user.rows("Generated bytecode").filter("__compiled_fn").isEmpty());
        user.clickRow("Calls", "make_limiter");
        QCOMPARE(user.cursor().frame()->function, "make_limiter");
        user.clickRow("Bytecode", "RETURN_VALUE");
        QCOMPARE(user.line(), "return limit");
    }

    void whyAnswersANameAndSearchFindsSteps() {
        Driver user;
        user.press("Ctrl+Shift+Y");
        QVERIFY(user.named("Why name").hasFocus());
        user.enter(user.named<QLineEdit>("Why name"), "solv");
        QVERIFY(user.prose("Why").contains("Did you mean solve"));
        user.enter(user.named<QLineEdit>("Why name"), "Linear.forward");
        QVERIFY(user.prose("Why").contains("MOD_INLINELIST: matched torch.nn"));
        user.press("Ctrl+F");
        QVERIFY(user.named("Search text").hasFocus());
        user.enter(user.named<QLineEdit>("Search text"), "POWERS");
        QCOMPARE(user.cursor().frame()->function, "powers");
        user.clickRow("Search", "stream = powers(x) | line");
        QCOMPARE(user.line(), "stream = powers(x)");
        user.enter(user.named<QLineEdit>("Search text"), "30.0");
        QVERIFY(!user.rows("Search").filter("30.0 | value").isEmpty());
    }

    void goToTakesAStepOrTheFailure() {
        Driver user;
        for (const auto& [typed, step] :
             {std::pair("12", StepId{12}), {"0", StepId{12}}, {"failure", user.cursor().step()}}) {
            user.press("Ctrl+G");
            user.answer(typed);
            QCOMPARE(user.cursor().step(), step);
        }
        user.press("Ctrl+Home");
        QCOMPARE(user.cursor().step(), StepId{1});
        user.press("Ctrl+End");
        QCOMPARE(user.cursor().step(), user.cursor().recording().lastStep());
    }

    void theTimelineZoomsAndSeeks() {
        Driver user;
        auto& timeline = user.window.active()->timeline();
        const auto whole = timeline.span();
        user.click(timeline, {timeline.width() / 2, timeline.height() - 4});
        QVERIFY(std::abs(static_cast<double>(raw(user.cursor().step())) - whole / 2) < 3);
        user.press("Ctrl+]");
        QCOMPARE(timeline.span(), whole / 2);
        user.press("Ctrl+[");
        QCOMPARE(timeline.span(), whole);
        const auto skip = user.cursor().problems().at(1).first.step;
        user.click(timeline, {static_cast<int>(timeline.xOf(static_cast<double>(raw(skip)))) + 3, 6});
        QCOMPARE(user.cursor().step(), skip);
    }

    void nodesLeadToStepsAndTensorsToNodes() {
        Driver user;
        user.press("Ctrl+3");
        auto& view = user.workspace().graph();
        const auto& browser = user.workspace().browser();
        user.press("Ctrl+0");
        const auto fitted = view.transform().m11();
        user.click(*view.viewport(), view.placeOf(user.node("matmul")));
        QCOMPARE(user.line(), "scores = x @ x.T");
        QVERIFY(browser.exists(user.node("matmul")) && !browser.exists(user.node("gt")));
        QCOMPARE(user.rows("Node").first(), "matmul | operator.matmul");
        user.press("Ctrl+=");
        QVERIFY(view.transform().m11() > fitted);
        user.press("Ctrl+-");
        QCOMPARE(view.transform().m11(), fitted);
        user.press("Ctrl+1");
        user.clickRow("Stack", "f32[2, 4]");
        user.press("Ctrl+N");
        QVERIFY(user.named<CodeView>("Graph code").textCursor().block().text().contains("relu = "));
        user.clickLine("Graph code", "= abs_1.max()");
        QCOMPARE(user.line(), "peak = scores.abs().max()");
    }

    void groupsOpenAndCloseAndSubgraphsShow() {
        Driver user;
        user.press("Ctrl+Home");
        user.press("Ctrl+3");
        auto& view = user.workspace().graph();
        const auto& browser = user.workspace().browser();
        const auto boxes = [&] { return browser.picture()->drawing.boxes.size(); };
        const auto closed = boxes();
        QVERIFY(closed < browser.picture()->loaded->graph.nodes.size() / 2);
        user.press("Ctrl+0");
        user.click(*view.viewport(), view.placeOf(3));
        QVERIFY(boxes() > closed);
        user.press("Ctrl+0");
        const auto frame = browser.picture()->layout.groups.begin()->second;
        user.click(*view.viewport(), view.mapFromScene(frame.left + 10, frame.top + 8));
        QCOMPARE(boxes(), closed);
        user.enter(user.named<QLineEdit>("Find node"), "hidden_5");
        QVERIFY(boxes() > closed);
        user.clickRow("Graphs", "Subgraph 1");
        QVERIFY(user.named<CodeView>("Graph code").toPlainText().contains(".sin()"));
    }

    void withoutGraphvizTheRestWorks() {
        Driver user;
        const auto path = qgetenv("PATH");
        qputenv("PATH", "/nowhere");
        user.press("Ctrl+3");
        qputenv("PATH", path);
        QVERIFY(user.workspace().browser().message().endsWith("install graphviz"));
        QVERIFY(user.named<CodeView>("Graph code").toPlainText().contains("class Graph"));
    }

    void exportTakesItsFormatFromTheNameAndOpensFromATextField() {
        Driver user;
        user.press("Ctrl+F");
        user.press("Ctrl+E");
        user.enter(user.named<QLineEdit>("Export path"), folder_.filePath("g.svg"));
        QFile file(folder_.filePath("g.svg"));
        QVERIFY(file.open(QIODevice::ReadOnly) && file.readAll().contains("<svg"));
    }

    void aLineOpensInTheEditorAndItsPathCopies() {
        QFile script(folder_.filePath("my script.py"));
        QVERIFY(script.open(QIODevice::WriteOnly));
        Driver user(editedCopy("edited.unspool", qPrintable("UPDATE file SET path = '" + script.fileName() +
                                                            "' WHERE path LIKE '%tour.py'")));
        user.press("Ctrl+Alt+E");
        user.answer("touch {file}.{line}");
        user.press("Ctrl+Shift+E");
        QTRY_VERIFY(QFile::exists(script.fileName() + ".15"));
        QVERIFY(user.status().endsWith("The line has changed since it was recorded."));
        user.press("Ctrl+Shift+C");
        QCOMPARE(QApplication::clipboard()->text(), script.fileName() + ":15");
        script.remove();
        user.press("Ctrl+Shift+E");
        QVERIFY(user.status().contains("is not on this machine"));
    }

    void exportWritesEachFormatAndAsksBeforeReplacing() {
        Driver user;
        const QStringList marks{"class Graph", "digraph", "<svg", "\"nodes\""};
        for (int format = 0; format < marks.size(); ++format) {
            user.press("Ctrl+E");
            user.named<QComboBox>("Export format").setCurrentIndex(format);
            user.enter(user.named<QLineEdit>("Export path"), folder_.filePath("out"));
            if (format > 0) {
                QVERIFY(user.named<QLabel>("Export status").text().contains("exists already"));
                user.enter(user.named<QLineEdit>("Export path"), folder_.filePath("out"));
            }
            QVERIFY(user.window.findChild<QDialog*>("Export") == nullptr);
            QFile file(folder_.filePath("out"));
            QVERIFY(file.open(QIODevice::ReadOnly) && file.readAll().contains(marks[format].toUtf8()));
        }
        user.press("Ctrl+E");
        QTest::keyClick(&user.named("Export graph"), Qt::Key_End);
        user.enter(user.named<QLineEdit>("Export path"), folder_.filePath("all"));
        QCOMPARE(QDir(folder_.filePath("all")).entryList(QDir::Files).size(), user.cursor().recording().facts().graphs);
    }

    void twoRecordingsOpenWhereTheyPartAndStepTogether() {
        const auto other =
            editedCopy("other.unspool", "UPDATE instruction SET argument = '31.0' WHERE argument = '30.0'");
        Driver user;
        user.press("Ctrl+D");
        chooseFile(user, other);
        QCOMPARE(user.window.workspaces().size(), 2);
        const auto& left = user.window.workspaces()[0]->cursor();
        const auto& right = user.window.workspaces()[1]->cursor();
        QCOMPARE(left.frame()->instruction.argument + right.frame()->instruction.argument, "30.031.0");
        QVERIFY(user.prose("Differences")
                    .contains(QRegularExpression("The traces part here.*LOAD_CONST 30.0.*LOAD_CONST 31.0",
                                                 QRegularExpression::DotMatchesEverythingOption)));
        const auto parted = left.step();
        user.press("Right");
        QVERIFY(left.step() == parted + 1 && right.step() == parted + 1);
        user.press("Ctrl+T");
        user.press("Right");
        QVERIFY(left.step() != right.step());
        user.press("Ctrl+End");
        user.press("Right");
        QCOMPARE(user.status(), "A (" + QFileInfo(RECORDING).fileName() + "): This is the end of the recording.");
    }

    void filesOpenByDialogDropAndRecentAndTheLayoutIsRemembered() {
        {
            Driver user({}, true);
            user.press("Ctrl+O");
            chooseFile(user, RECORDING);
            QCOMPARE(user.line(), "if peak > ceiling:");
            user.show("Stack");
            user.press("Ctrl+W");
            user.press("Ctrl+Alt+D");
            user.press("Ctrl+Q");
            QVERIFY(!user.window.isVisible());
        }
        Driver user({}, true);
        QVERIFY(QApplication::palette().base().color().lightness() < 64);
        user.press("Ctrl+Alt+L");
        QVERIFY(QApplication::palette().base().color().lightness() > 192);
        QVERIFY(user.named("Open a recording").isVisible());
        auto& recent = user.named<QListWidget>("Recent files");
        user.click(*recent.viewport(), recent.visualItemRect(recent.item(0)).center());
        QCOMPARE(user.line(), "if peak > ceiling:");
        QVERIFY(!user.named("Stack").isVisible());
        user.press("Ctrl+Shift+R");
        QVERIFY(user.named("Stack").isVisible());

        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(editedCopy("dropped.unspool", "SELECT 1"))});
        QDragEnterEvent enter({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QDropEvent drop({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QApplication::sendEvent(&user.window, &enter);
        QApplication::sendEvent(&user.window, &drop);
        user.settle();
        QVERIFY(user.window.windowTitle().startsWith("dropped.unspool"));
        editedCopy("dropped.unspool", "DELETE FROM problem");
        user.press("Ctrl+R");
        QVERIFY(user.prose("Explanation").startsWith("No problems."));
    }

    void aJobsFolderOffersItsRanks() {
        QDir(folder_.path()).mkdir("job");
        editedCopy("job/a.unspool", "REPLACE INTO meta VALUES ('rank', '0')");
        editedCopy("job/b.unspool", "REPLACE INTO meta VALUES ('rank', '1'); DELETE FROM problem");
        Driver user;
        user.press("Ctrl+Shift+O");
        chooseFile(user, folder_.filePath("job"));
        QCOMPARE(user.named<QComboBox>("Ranks").itemText(1), "rank 1 (differs)");
        QTest::keyClick(&user.named("Ranks"), Qt::Key_Down);
        user.settle();
        QCOMPARE(user.cursor().recording().facts().rank, "1");
    }

    void aBadFileIsRefusedAndTheOpenOneStays() {
        Driver user;
        user.press("Ctrl+O");
        chooseFile(user, editedCopy("newer.unspool", "PRAGMA user_version = 9"));
        QVERIFY(user.window.failure().contains("upgrade unspool"));
        QCOMPARE(user.line(), "if peak > ceiling:");
        Driver other(editedCopy("cycle.unspool", "UPDATE run SET parent = id WHERE id = 2"));
        QVERIFY(other.window.failure().contains("damaged"));
    }

    void theWindowAnswersWhileALogIsReadAndReadingCanBeCancelled() {
        QFile log(folder_.filePath("long.log"));
        QVERIFY(log.open(QFile::WriteOnly));
        log.write(QByteArray(R"(V1231 09:00:00.000000 7 torch/_logging/structured.py:28] {"str": ["/a.py", 0]})"
                             "\n")
                      .repeated(3000));
        log.close();
        Driver user;
        QTimer canceller;
        canceller.callOnTimeout([&] {
            if (auto* dialog = user.window.findChild<QProgressDialog*>()) dialog->cancel();
        });
        canceller.start(0);
        user.press("Ctrl+O");
        chooseFile(user, log.fileName());
        QVERIFY(user.window.failure().endsWith("long.log: reading was cancelled"));
        QCOMPARE(user.line(), "if peak > ceiling:");
    }

    void markupInARecordingStaysText() {
        Driver user(editedCopy(
            "markup.unspool",
            "UPDATE code SET name = '<h1>&amp;' || char(27, 10), qualname = '<img src=x>' || char(27, 10) WHERE "
            "name IN ('limit', 'entry')"));
        QVERIFY(user.prose("Explanation").contains("<img src=x>"));
        user.show("Why");
        QVERIFY(user.prose("Why").contains("<img src=x>"));
        QTextDocument tooltip;
        tooltip.setHtml(user.row("Frames", "<img src=x>\\x1b\\n").data(Qt::ToolTipRole).toString());
        QVERIFY(tooltip.toPlainText().startsWith("<img src=x>"));
    }

    void slowWorkCanBeCancelled() {
        Driver user;
        bool cancelled = false;
        Task task(user.cursor(), [&](const QString&) { cancelled = true; });
        task.start([](const Recording& recording, const auto&) {
            recording.database().first<int>(
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n");
            return [] {};
        });
        QTRY_VERIFY(user.window.findChild<QProgressBar*>()->isVisible());
        user.press("Esc");
        QVERIFY(cancelled && !user.window.busy());
    }

    void rowsCopyAndEveryActionHasAKeyAndEveryPaneAName() {
        Driver user;
        user.clickRow("Locals and cells", "peak");
        user.press("Ctrl+C");
        QVERIFY(QApplication::clipboard()->text().startsWith("peak\tf32[] cpu"));
        QSet<QString> keys;
        for (const auto* menu : user.window.findChildren<QMenu*>()) {
            for (const auto* action : menu->actions()) {
                if (action->objectName().isEmpty()) continue;
                QVERIFY2(!action->shortcut().isEmpty() && !keys.contains(action->shortcut().toString()),
                         qPrintable(action->text()));
                keys += action->shortcut().toString();
            }
        }
        const auto panes = user.window.findChildren<QAction*>(QRegularExpression("^[A-Z][a-z ]+(?<! the) pane$"));
        QCOMPARE(panes.size(), 24);
        for (const auto* each : panes) {
            user.show(each->text());
            QVERIFY2(user.workspace().body(each->text())->isVisible(), qPrintable(each->text()));
        }
        for (const auto* each : user.window.findChildren<QAbstractScrollArea*>()) {
            QVERIFY(!each->isVisible() || !each->accessibleName().isEmpty());
        }
        user.press("F1");
        QCOMPARE(user.named<QTreeWidget>("Shortcuts").findItems("Step over", Qt::MatchRecursive).first()->text(1),
                 "F10");
    }

    void theStateAtAStepIsTheSameHoweverItWasReached() {
        Driver walker;
        const QStringList keys{"Right", "Left",      "F10",      "Shift+F10", "F11",       "Shift+F11",
                               "F12",   "Shift+F12", "Shift+F8", "Alt+Left",  "Alt+Right", "Ctrl+Home"};
        std::mt19937 random(3);
        for (int round = 0; round < 12; ++round) {
            for (int moves = 0; moves < 6; ++moves) walker.press(keys[static_cast<qsizetype>(random() % keys.size())]);
            Driver direct;
            direct.cursor().goTo(walker.cursor().step());
            direct.settle();
            for (const auto* pane : {"Frames", "Stack", "Locals and cells"})
                QCOMPARE(walker.rows(pane), direct.rows(pane));
            QCOMPARE(walker.line(), direct.line());
            QCOMPARE(walker.noteAt(walker.line()), direct.noteAt(direct.line()));
        }
    }
};

QTEST_MAIN(TestWindow)
#include "test_window.moc"
