// The window on recordings of real transformers models, which record_models.py makes.
#include <QComboBox>
#include <QHelpEvent>
#include <QLabel>
#include <QMenu>
#include <QScreen>
#include <QScrollBar>
#include <QSettings>
#include <QTemporaryDir>
#include <QToolTip>

#include "tests/ui/driver.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/graph_view.h"
#include "ui/widgets/row_delegate.h"
#include "ui/widgets/timeline.h"

using namespace unspool;
using namespace unspool::ui;

// The text is copied, since it may be an item of a temporary list.
#define VERIFY_HAS(text, part)                             \
    do {                                                   \
        const auto whole = QString(text);                  \
        QVERIFY2(whole.contains(part), qPrintable(whole)); \
    } while (false)

class TestModels : public QObject {
    Q_OBJECT
    QTemporaryDir settings_;

    static QString recorded(const QString& name) { return RECORDING "/" + name + ".unspool"; }

    static void search(Driver& user, const QString& text) {
        user.press("Ctrl+F");
        user.enter(user.named<QLineEdit>("Search text"), text);
    }

    static QString drawnText(Driver& user, const QString& pane, const QModelIndex& index) {
        return user.named<TreePane>(pane).delegate().visibleText(index);
    }

    static QStringList timelineLabels(Driver& user) {
        user.workspace().timeline().repaint();
        QStringList all;
        for (const auto& each : user.workspace().timeline().drawn()) all += each.text;
        all.removeAll(QString());
        return all;
    }

    static QStringList boxLabels(Driver& user) {
        QStringList all;
        for (const auto& each : user.workspace().browser().picture()->drawing.boxes)
            all += QString::fromStdString(each.lines[0]);
        return all;
    }

    static QStringList litLines(Driver& user, const QString& pane) {
        QStringList all;
        for (const auto& each : user.named<CodeView>(pane).extraSelections())
            all += each.cursor.block().text().trimmed();
        return all;
    }

private slots:
    void initTestCase() {
        QApplication::setOrganizationName("unspool-test");
        QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, settings_.path());
    }

    void cleanup() { QSettings().clear(); }

    void theModelsPackageCountsAsMineUntilIChooseOtherwise() {
        {
            Driver user(recorded("switch"), true);
            user.press("Shift+F12");
            VERIFY_HAS(user.line(), "self.experts(");
            user.press("Ctrl+Home");
            for (int presses = 0; presses < 30; ++presses) {
                const auto before = user.cursor().step();
                user.press("F11");
                QVERIFY(user.cursor().step() > before && user.status().isEmpty());
            }
            auto& packages = user.named<QMenu>("Packages");
            packages.popup({});
            const auto choices = packages.actions();
            const auto choice = std::ranges::find(choices, "transformers", &QAction::text);
            QVERIFY(choice != choices.end() && (*choice)->isChecked());
            user.click(packages, packages.actionGeometry(*choice).center());
        }
        Driver user(recorded("switch"), true);
        user.press("Ctrl+Home");
        user.press("F11");
        user.press("F11");
        QVERIFY(!user.cursor().isMine(user.cursor().frame()->code.id));
        QVERIFY(!user.status().contains("end of the recording"));
    }

    void framesHaveQualifiedNamesAndEndInMyCall() {
        Driver user(recorded("switch"));
        const auto frames = user.rows("Frames");
        VERIFY_HAS(frames[0], "SwitchTransformersExperts.forward | encoder.block.1.layer.1.mlp.experts");
        QCOMPARE(frames.filter(QRegularExpression("^forward|wrapp|suspended|checkpointing")), QStringList());
        QCOMPARE(frames.filter("your call").size(), 1);
        const auto crumbs = user.named("Breadcrumb").accessibleDescription().split(" › ");
        QVERIFY(crumbs.first().startsWith("record_models.py:") && crumbs.last().endsWith("mlp.experts)"));

        user.clickRow("Frames", "SwitchTransformersBlock.forward");
        QCOMPARE(user.named<TreePane>("Frames").currentIndex().row(), 3);
        QCOMPARE(user.mark("Frames", "SwitchTransformersBlock.forward"), Mark::current);
        user.clickRow("Frames", "your call");
        QVERIFY(user.line().startsWith("model(input_ids=tokens"));
    }

    void theSelectedCallCanBeReadAtAnyDepth() {
        Driver user(recorded("switch"));
        for (int turn = 0; turn < 2; ++turn, user.press("Ctrl+M"))
            QVERIFY(drawnText(user, "Calls", user.named<TreePane>("Calls").currentIndex()).endsWith("Experts.forward"));
    }

    void findingsOpenIntoProblemsAndAreFiltered() {
        Driver user(recorded("llama"));
        const auto findings = user.rows("Findings");
        VERIFY_HAS(findings[0], "LlamaRotaryEmbedding.forward (model.rotary_emb) branches on a tensor's value");
        QVERIFY(user.row("Findings", "input_ids.size(1) was 5").parent() == user.row("Findings", "branches on"));
        VERIFY_HAS(user.prose("Explanation").simplified(), "unsafe Choose another rope_type");
        auto& tree = user.named<TreePane>("Findings");
        tree.expand(tree.rows().index(0, 0, user.row("Findings", "branches on")));
        QVERIFY(user.rows("Findings").size() > findings.size() + 5);
        user.press("Ctrl+Shift+F");
        user.enter(user.named<QLineEdit>("Filter findings"), "is_initialized");
        QVERIFY(user.row("Findings", "is_initialized was False").isValid());
        QVERIFY(user.rows("Findings").filter("input_ids.size(1)").isEmpty());
        user.enter(user.named<QLineEdit>("Filter findings"), "no such thing");
        QVERIFY(user.rows("Findings").isEmpty());
    }

    void theBannerIsWholeAndFollowsTheCursor() {
        Driver user(recorded("switch"));
        VERIFY_HAS(user.prose("Explanation"), "attention_mask=torch.ones_like(tokens), decoder_input_ids=tokens)");
        QCOMPARE(user.named<QTextBrowser>("Explanation").verticalScrollBar()->maximum(), 0);
        const auto failure = user.cursor().step();
        search(user, "SwitchTransformersLayerNorm");
        QVERIFY(user.prose("Explanation").startsWith("In SwitchTransformersLayerNorm.forward (encoder.block.0"));
        user.clickLink("Explanation", "Back to the error");
        QCOMPARE(user.cursor().step(), failure);
    }

    void noPaneShowsTheTracersOwnWords() {
        Driver user(recorded("llama"));
        user.clickRow("Findings", "input_ids.size(1) was 5");
        const QRegularExpression jargon(R"(partly_compiled|\[\d+/\d+\]|Then \d+\.|\\n|TensorVariable)");
        for (const auto* pane : {"Findings", "Calls", "Frames", "Locals and cells", "Guards", "Graphs"}) {
            user.show(pane);
            QVERIFY(!user.rows(pane).isEmpty());
            QCOMPARE(user.rows(pane).filter(jargon), QStringList());
        }
    }

    void aFailedGuardSaysWhichSizeChanged() {
        Driver user(recorded("llama"));
        user.press("Ctrl+2");
        user.clickRow("Findings", "input_ids.size(1) was 5");
        QVERIFY(user.named("Guards").isVisible());
        QVERIFY(drawnText(user, "Guards", user.row("Guards", "input_ids.size(1)")).endsWith("was 5, and is now 1"));
    }

    void theSourceShowsValuesAsOfThisStep() {
        Driver user(recorded("switch"));
        QCOMPARE(user.noteAt("expert_mask = selected_experts"), "expert_mask: i64[4, 1, 16]");
        auto& source = user.named<CodeView>("Source");
        const auto line = source.caretLine();
        QVERIFY(source.ran(line) == CodeView::Ran::in_this_call && source.ran(line + 1) == CodeView::Ran::no);

        auto name = source.document()->find("selected_experts.permute");
        name.setPosition(name.selectionStart() + 4);
        QHelpEvent hover(QEvent::ToolTip, source.cursorRect(name).center(), {});
        QApplication::sendEvent(source.viewport(), &hover);
        VERIFY_HAS(QToolTip::text(), "selected_experts = i64[16, 1, 4] cpu");
        QToolTip::hideText();

        user.clickLine("Source", "final_hidden_states = torch.zeros_like");
        QCOMPARE(user.noteAt("expert_mask = selected_experts"), "");
        QVERIFY(source.ran(line) == CodeView::Ran::at_some_time);
    }

    void aValueHasAChainOfOrigins() {
        Driver user(recorded("switch"));
        user.clickRow("Locals and cells", "expert_mask");
        user.press("Ctrl+I");
        QVERIFY(user.rows("Origins").size() > 20);
        user.clickRow("Origins", "self.classifier(hidden_states)");
        VERIFY_HAS(user.selected("Frames"), "SwitchTransformersTop1Router.forward");
    }

    void aLineListsItsExecutions() {
        Driver user(recorded("big"));
        VERIFY_HAS(user.selected("Frames"), "LlamaForCausalLM.forward");
        search(user, "down_proj = ");
        user.press("Ctrl+L");
        VERIFY_HAS(user.rows("Executions").first(), "ran 24 times");
        user.clickRow("Executions", "model.layers.17.mlp");
        VERIFY_HAS(user.selected("Frames"), "LlamaMLP.forward | model.layers.17.mlp");
    }

    void breakpointsHaveConditionsAndAreRemembered() {
        {
            Driver user(recorded("big"), true);
            search(user, "down_proj = ");
            user.clickLine("Source", "down_proj = self.down_proj", true);
            user.show("Source");
            user.press("Ctrl+Shift+F9");
            user.answer("x.shape[1] >");
            QVERIFY(user.cursor().breakpoints().at(0).condition.empty());
            user.answer(R"(x.shape[1] == 8 and "layers.5" in module)");
        }
        Driver user(recorded("big"), true);
        user.press("Shift+F5");
        VERIFY_HAS(user.selected("Frames"), "LlamaMLP.forward | model.layers.5.mlp");
        user.show("Breakpoints");
        QVERIFY(user.rows("Breakpoints").first().endsWith("| 1 hit"));
        user.clickRow("Breakpoints", "layers.5", true);
        QCOMPARE(user.mark("Breakpoints", "layers.5"), Mark::disabled_breakpoint);
        user.press("Ctrl+Home");
        user.press("F5");
        VERIFY_HAS(user.status(), "No breakpoint was hit");
    }

    void aBreakpointSaysWhenItCanNeverBeHit() {
        Driver user(recorded("switch"));
        user.clickLine("Source", "# Route on the unflattened", true);
        user.press("Ctrl+F9");
        for (const auto* each : {"nosuch", "forward if hidden_states.ndim == 7"})
            user.enter(user.named<QLineEdit>("Breakpoint name"), each);
        const auto rows = user.rows("Breakpoints");
        VERIFY_HAS(rows.value(0), "Never hit: no traced code is on this line");
        VERIFY_HAS(rows.value(1), "Never hit: no function of this name was traced");
        VERIFY_HAS(rows.value(2), "no recorded values meet the condition");
        QCOMPARE(user.mark("Breakpoints", "nosuch"), Mark::dead_breakpoint);
    }

    void theTimelineHasNamesAndARulerAtEveryZoom() {
        Driver user(recorded("switch"));
        auto& timeline = user.workspace().timeline();
        for (int zooms = 0; zooms < 9; ++zooms, user.press("Ctrl+]")) {
            QVERIFY(!timelineLabels(user).filter("SwitchTransformers").isEmpty());
            QVERIFY(timeline.ticks().size() > 3);
        }
        VERIFY_HAS(timelineLabels(user).join('\n'), "expert_hit = torch.greater");
        user.show("Timeline");
        user.press("Ctrl+Shift+M");
        QVERIFY(timeline.height() > user.window.height() * 3 / 4 && !user.named("Source").isVisible());
        user.press("Ctrl+Shift+M");
        QVERIFY(user.named("Source").isVisible());
    }

    void theTimelineNumbersLayers() {
        Driver user(recorded("big"));
        QVERIFY(timelineLabels(user).contains("17"));
    }

    void costShowsTheBackendsPhasesBySeconds() {
        Driver user(recorded("inductor"));
        user.press("Ctrl+4");
        QVERIFY(!timelineLabels(user).filter("project").isEmpty());
        QStringList phases;
        for (const auto& each : phaseBars(user.cursor().recording())) phases += each.label();
        VERIFY_HAS(phases.join('\n'), "AOTAutograd");
        QVERIFY(user.workspace().timeline().ticks().last().endsWith(" s"));
        QVERIFY(user.row("Cost", "lowering").isValid() && user.row("Cost", "project").isValid());
        user.press("Ctrl+Shift+T");
        QVERIFY(!user.workspace().timeline().bySeconds());
    }

    void everyGraphIsListed() {
        Driver user(recorded("llama"));
        user.press("Ctrl+3");
        const auto graphs = user.rows("Graphs").filter(QRegularExpression(R"(Graph \d+, as traced\t[\d,]+ nodes)"));
        QCOMPARE(graphs.size(), user.cursor().recording().facts().graphs);
        user.clickRow("Graphs", "Graph 5,");
        QVERIFY(user.named("Module breadcrumb").accessibleDescription().startsWith("Graph 5"));
    }

    void layersAreFoldedAndModulesAreFound() {
        Driver user(recorded("big"));
        user.press("Ctrl+3");
        QVERIFY(boxLabels(user).contains("LlamaDecoderLayer ×24") && boxLabels(user).size() < 20);
        user.press("Ctrl+Shift+N");
        user.enter(user.named<QLineEdit>("Find node"), "layers.5");
        QCOMPARE(user.named<QLabel>("Graph hits").text(), "1 of 1");
        user.press("Ctrl+0");
        auto& view = user.workspace().graph();
        QVERIFY(view.transform().m11() < 0.6 && view.minimap().isEmpty());
        user.enter(user.named<QLineEdit>("Find node"), "LlamaMLP");
        user.press("Return");
        QCOMPARE(user.named<QLabel>("Graph hits").text(), "2 of 24");
        QVERIFY(user.named("Module breadcrumb").accessibleDescription().endsWith("layers.1 › mlp: LlamaMLP"));
        QVERIFY(view.transform().m11() > 0.8);
        user.click(*view.viewport(), view.minimap().adjusted(0, 0, -4, -4).bottomRight().toPoint());
        QCOMPARE(view.verticalScrollBar()->value(), view.verticalScrollBar()->maximum());
    }

    void aNodeHasOneNameAndAnInspector() {
        Driver user(recorded("big"));
        search(user, "down_proj = ");
        user.press("Ctrl+3");
        auto& view = user.workspace().graph();
        user.click(*view.viewport(), view.placeOf(user.node("silu")));
        QVERIFY(user.workspace().browser().exists(user.node("silu")));
        QVERIFY(user.named<CodeView>("Graph code").textCursor().block().text().trimmed().startsWith("silu = "));
        const auto rows = user.rows("Node");
        QCOMPARE(rows.first(), "silu | torch.nn.functional.silu");
        QVERIFY(rows.contains("result | f32[2, 8, 64] cpu") && rows.contains("Used by"));
        user.enter(user.named<QLineEdit>("Find node"), "attn_output_11");
        QVERIFY(
            user.named<CodeView>("Graph code").textCursor().block().text().trimmed().startsWith("attn_output_11 = "));
    }

    void sourceGraphAndGeneratedCodeAreLitTogether() {
        Driver user(recorded("inductor"));
        user.press("Ctrl+3");
        user.clickLine("Source", "hidden = x @ first");
        QCOMPARE(litLines(user, "Generated code").filter("out=buf0").size(), 1);
        user.clickLine("Generated code", "out=buf1");
        QCOMPARE(user.line(), "return hidden @ second");
        VERIFY_HAS(user.rows("Node").join('\n'), "result | f32[2, 3] cpu");
        user.clickRow("Graphs", "AOTAutograd's forward");
        user.press("Ctrl+K");
        VERIFY_HAS(user.named<CodeView>("Graph code").toPlainText(), "aten.mm");
    }

    void aSizeIsALinkToItsHistory() {
        Driver user(recorded("bert"));
        VERIFY_HAS(user.line(), "self.position_ids[");
        QVERIFY(user.named("Sizes").isVisible());
        QCOMPARE(user.noteAt("batch_size, seq_length = input_shape"), "batch_size: 2, seq_length: length");
        const auto guard = user.cursor().step();

        user.show("Message");
        auto& locals = user.named<TreePane>("Locals and cells");
        const auto index = user.row("Locals and cells", "input_ids | i64[2, length]");
        user.click(*locals.viewport(),
                   locals.delegate().placeOf(index, locals.rows().rowAt(index).links.at(0)).center());
        QVERIFY(user.named("Sizes").isVisible());
        VERIFY_HAS(user.selected("Sizes"), "length | input_ids.size(1), declared Dim('length', min=2, max=512)");

        user.show("Message");
        auto& source = user.named<CodeView>("Source");
        const int line = source.document()->find("batch_size, seq_length = input_shape").blockNumber() + 1;
        const auto& link = source.notes().at(line).links.at(0);
        user.click(*source.viewport(), source.placeOfNote(line, link.start, link.length).center().toPoint());
        QVERIFY(user.named("Sizes").isVisible());

        user.show("Message");
        user.clickLink("Explanation", "length");
        user.press("Shift+F10");
        user.clickRow("Sizes", "guard: length <= 64");
        QCOMPARE(user.cursor().step(), guard);
        user.press("Ctrl+3");
        VERIFY_HAS(user.rows("Node").join('\n'), "length");
        QCOMPARE(boxLabels(user).filter(QRegularExpression("= (default|Tensor)$")), QStringList());
    }

    void aWrongResultShowsBothValues() {
        Driver user(recorded("wrong"));
        QCOMPARE(user.line(), "return x / temperature");
        QVERIFY(user.named("Results").isVisible());
        VERIFY_HAS(user.prose("Results").simplified(), "eager 2 at [0] compiled 32 at [0]");
    }

    void twoModelsPartInTheBanner() {
        Driver user(recorded("llama"));
        user.window.compare(recorded("llama"), recorded("big"));
        user.settle();
        VERIFY_HAS(user.prose("Differences"), "Only in A: LlamaRotaryEmbedding.forward");
        QVERIFY(user.named("Differences").y() < user.window.height() / 4);
        for (auto* each : user.window.workspaces()) QCOMPARE(each->cursor().frame()->function, "forward");
    }

    void theFirstWindowFitsTheScreen() {
        const Driver user({}, false, {});
        const auto room = user.window.screen()->availableGeometry();
        QVERIFY(room.contains(user.window.geometry()) && user.window.width() > room.width() * 0.85);
    }

    void panesGrowAndNothingThatMattersIsCutOff() {
        Driver user(recorded("switch"));
        auto& source = user.named<CodeView>("Source");
        QVERIFY(source.viewport()->width() / source.fontMetrics().horizontalAdvance('0') >= 100);
        user.press("Shift+F12");
        for (const auto* layout : {"Ctrl+4", "Ctrl+3", "Ctrl+2", "Ctrl+1"}) {
            user.press(layout);
            QCOMPARE(user.window.size(), QSize(1366, 768));
            auto marked = source.extraSelections().last().cursor;
            marked.setPosition(marked.selectionStart());
            QVERIFY2(source.viewport()->rect().contains(source.cursorRect(marked)), layout);
        }
        const auto before = user.named("Frames").size();
        user.window.resize(1920, 1080);
        user.settle();
        QVERIFY(user.named("Frames").width() > before.width() * 1.3 &&
                user.named("Frames").height() > before.height() * 1.3);
    }

    void longOffsetsAndLineNumbersAreWhole() {
        Driver user(recorded("switch"));
        user.clickRow("Frames", "SwitchTransformersStack.forward");
        user.show("Bytecode");
        auto& rows = user.named<TreePane>("Bytecode").rows();
        const auto last = rows.index(rows.rowCount() - 1, 0);
        user.named<TreePane>("Bytecode").scrollTo(last);
        QVERIFY(drawnText(user, "Bytecode", last).toInt() >= 1000);
        user.clickRow("Locals and cells", "causal_mask |");
        user.press("Ctrl+H");
        QCOMPARE(user.rows("History").first(), "Writes of causal_mask");
        QVERIFY(
            drawnText(user, "History", user.row("History", "line ")).contains(QRegularExpression(R"(^line \d{3,}$)")));
    }
};

QTEST_MAIN(TestModels)
#include "test_models.moc"
