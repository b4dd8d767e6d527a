#include "ui/widgets/export_dialog.h"

#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QPushButton>

#include "recorder/export/export.h"
#include "ui/models/strings.h"

namespace unspool::ui {
namespace {

// A choice above zero is a graph's number.
constexpr int at_this_step = 0;
constexpr int every_graph = -1;

}  // namespace

ExportDialog::ExportDialog(Cursor& cursor, QWidget* parent)
    : QDialog(parent),
      cursor_(cursor),
      what_(new QComboBox),
      format_(new QComboBox),
      path_(new QLineEdit),
      status_(new QLabel),
      task_(cursor, [this](const QString& failure) { status_->setText(failure); }) {
    setObjectName("Export");
    setWindowTitle("Export a graph");
    setAttribute(Qt::WA_DeleteOnClose);
    if (given(cursor.recording().shown(cursor.step())))
        what_->addItem(QString("The partial graph at step %1").arg(raw(cursor.step())), at_this_step);
    cursor.guarded([&] {
        for (const auto& graph : numberedGraphs(cursor.recording())) {
            what_->addItem(
                QString("Graph %1, of ").arg(graph.number) + shown(titleOfCompile(cursor.recording(), graph.compile)),
                graph.number);
            if (graph.attempt == cursor.attempt().id) what_->setCurrentIndex(what_->count() - 1);
        }
    });
    if (cursor.recording().facts().graphs > 1) what_->addItem("Every graph, into a folder", every_graph);
    format_->addItems({"Python", "DOT", "SVG", "JSON"});
    status_->setTextFormat(Qt::PlainText);
    status_->setWordWrap(true);
    path_->setMinimumWidth(360);

    auto* browser = new QPushButton("Browse…");
    browser->setAutoDefault(false);
    auto* place = new QHBoxLayout;
    place->addWidget(path_);
    place->addWidget(browser);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    auto* go = buttons->addButton("Export", QDialogButtonBox::AcceptRole);
    auto* form = new QFormLayout(this);
    form->addRow("&Graph", what_);
    form->addRow("&Format", format_);
    form->addRow("To", place);
    form->addRow(status_);
    form->addRow(buttons);
    buttons->button(QDialogButtonBox::Cancel)->setAutoDefault(false);
    go->setDefault(true);
    for (const auto& [widget, name] : std::map<QWidget*, QString>{
             {what_, "Export graph"}, {format_, "Export format"}, {path_, "Export path"}, {status_, "Export status"}}) {
        widget->setObjectName(name);
        widget->setAccessibleName(name);
    }
    connect(buttons, &QDialogButtonBox::accepted, this, &ExportDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &ExportDialog::reject);
    connect(browser, &QPushButton::clicked, this, &ExportDialog::browse);
    for (auto* each : {what_, format_})
        connect(each, &QComboBox::currentIndexChanged, this, &ExportDialog::suggestPath);
    connect(path_, &QLineEdit::textChanged, this, [this](const QString& path) {
        const auto named = fromWord<ExportFormat>(QFileInfo(path).suffix().toLower().toStdString());
        const QSignalBlocker keep_path(format_);
        if (named) format_->setCurrentIndex(static_cast<int>(*named));
    });
    suggestPath();
}

void ExportDialog::suggestPath() {
    const int what = what_->currentData().toInt();
    const auto folder =
        QFileInfo(path_->text().isEmpty() ? fromPath(cursor_.recording().name()) : path_->text()).absoluteDir();
    const auto stem =
        what == at_this_step ? QString("graph_at_%1").arg(raw(cursor_.step())) : QString("graph%1").arg(what);
    path_->setText(folder.filePath(
        what == every_graph ? "graphs" : stem + '.' + shown(word(static_cast<ExportFormat>(format_->currentIndex())))));
}

void ExportDialog::browse() {
    const auto chosen = what_->currentData() == every_graph
                            ? QFileDialog::getExistingDirectory(this, "Export into", path_->text())
                            : QFileDialog::getSaveFileName(this, "Export to", path_->text());
    if (!chosen.isEmpty()) path_->setText(chosen);
    if (QFileInfo(chosen).isFile()) agreed_ = chosen;  // the file dialog has asked
}

void ExportDialog::accept() {
    const auto typed = path_->text();
    if (QFileInfo::exists(typed) && agreed_ != typed) {
        agreed_ = typed;
        return status_->setText(QFileInfo(typed).isDir()
                                    ? "That folder exists already. Press Export again to replace the graphs in it."
                                    : "That exists already. Press Export again to replace it.");
    }
    status_->setText("Exporting…");
    task_.start([this, typed, replace = replaceAnyIf(agreed_ == typed), what = what_->currentData().toInt(),
                 format = static_cast<ExportFormat>(format_->currentIndex()),
                 step = cursor_.step()](const Recording& recording, const ShouldStop& should_stop) {
        if (what == every_graph) {
            exportAll(recording, format, toPath(typed), replace, should_stop).throwIfAnyRefused();
        } else {
            const auto graph = what == at_this_step ? partialGraph(recording, step) : numberedGraph(recording, what);
            writeWhole(toPath(typed), exportText(recording, graph, format, should_stop), replace);
        }
        return [this, typed] {
            emit cursor_.noticed("Exported to " + typed);
            QDialog::accept();
        };
    });
}

void ExportDialog::reject() {
    task_.stop();
    QDialog::reject();
}

}  // namespace unspool::ui
