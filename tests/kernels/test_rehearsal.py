import re

from tests.benchmarks import gpu


def test_the_gpu_benchmark_runs_and_its_peers_draw_what_we_do(tmp_path):
    assert gpu.main(["--rehearse", "cpu", "--out", str(tmp_path / "table.md")]) == 0
    scores = re.findall(r"our picture against [^|]*\| ([\d.]+) dB", (tmp_path / "table.md").read_text("utf-8"))
    assert len(scores) == 3 and min(map(float, scores)) > 45
