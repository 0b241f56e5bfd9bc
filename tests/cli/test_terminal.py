from pathlib import Path

from helpers import mmfood, training


def test_mmengines_lines_go_to_the_log_file(plates, capsys):
    mmfood(*training(plates, "run", epochs=1))
    printed = capsys.readouterr()
    starts = [line.split()[0] for line in printed.out.splitlines()]
    assert starts == ["Read", "The", "On", "Trained:"], printed.out
    assert "Training: 100%" in printed.err and "epoch 1, loss " in printed.err
    (log,) = Path("run").glob("*/*.log")
    assert "Saving checkpoint at 1 epochs" in log.read_text() and "On the held-out photos" in log.read_text()


def test_verbose_shows_them(plates, capsys, monkeypatch):
    monkeypatch.setenv("MMFOOD_VERBOSE", "0")  # so that it is restored
    mmfood(*training(plates, "run", "--verbose", epochs=1))
    assert "mmengine - INFO - Saving checkpoint at 1 epochs" in capsys.readouterr().out
