// Asks which graph to export, in which format, and where. Then does it.
#pragma once

#include <QComboBox>
#include <QDialog>
#include <QLabel>
#include <QLineEdit>

#include "ui/models/task.h"

namespace unspool::ui {

class ExportDialog : public QDialog {
public:
    ExportDialog(Cursor& cursor, QWidget* parent);

    void accept() override;
    void reject() override;

private:
    void suggestPath();
    void browse();

    Cursor& cursor_;
    QComboBox* what_;
    QComboBox* format_;
    QLineEdit* path_;
    QLabel* status_;
    Task task_;
    QString agreed_;  // a path that the user has been told exists
};

}  // namespace unspool::ui
