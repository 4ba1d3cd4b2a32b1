import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gsmixed as gs

VALUES = pd.DataFrame([[1.5, 2.5, 4.5]], ["g"], [*"abc"])


@pytest.mark.parametrize(
    ("labels", "numbers", "unit"),
    [
        (["Day-0", "Day-1", "Day-3"], [0, 1, 3], "days"),
        (["week-1", "week-2", "week-10"], [1, 2, 10], "weeks"),
        (["D-1", "D0", "D7"], [-1, 0, 7], "days"),
        (["Day -2", "Day -1", "Day 3"], [-2, -1, 3], "days"),
        (["Day -7", "Day -3", "Day -1"], [-7, -3, -1], "days"),
        (["wk_-4", "wk_-2", "wk_-1"], [-4, -2, -1], "weeks"),
        (["Day - 1", "Day - 3", "Day - 7"], [1, 3, 7], "days"),
        (["-2 h", "0", "6-hour"], [-2, 0, 6], "hours"),
        (["0h", "6h", "2d"], [0, 6, 48], "hours"),
        (["30m", "1h30min", "2,5 h"], [0.5, 1.5, 2.5], "hours"),
        (["0:00", "0:30", "18:00"], [0, 0.5, 18], "hours"),
        (["ZT0", "ZT4", "ZT16"], [0, 4, 16], "hours"),
        (["00:00", "00:30", "26:00"], [0, 0.5, 26], "hours"),
        (["2020-01-10", "2020-01-01", "2020-01-02 12:00"], [9, 0, 1.5], "days"),
        (["01/02/2020", "13/02/2020", "01/03/2020"], [0, 12, 29], "days"),
        (["02/01/2020", "02/13/2020", "03/01/2020"], [0, 12, 29], "days"),
        (["1 Feb 2020", "13-Feb-20", "March 1, 2020"], [0, 12, 29], "days"),
    ],
)
def test_time_reads_alike_from_text_categories_and_files(labels, numbers, unit, save):
    table = pd.DataFrame({"time": labels}, [*"abc"])
    for samples in (table, table.astype("category"), save("samples.csv", table.to_csv())):
        study = gs.Study(VALUES, samples)
        assert_allclose(study.samples["time"].to_numpy(), np.array(numbers, float))
        assert study.time_unit == unit


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["01/02/2020", "02/02/2020", "03/02/2020"], "day or the month"),
        (["Day0", "Day-1", "Day-3"], "minus sign"),
        (["30m", "1d", "2d"], "minutes or months"),
        (["2021-02-28", "2021-02-30", "2021-03-01"], "does not exist"),
        (["24-01-15", "24-01-22", "24-02-05"], "year may come first"),
        (["24-Jan-15", "24-Jan-22", "24-Feb-05"], "year may come first"),
        (["20:00", "00:00", "04:00"], "midnight"),
        (["08:00", "16:00", "00:00"], "midnight"),
        (["0min", "60min", "1,440min"], "decimals or thousands"),
    ],
)
def test_ambiguous_times_are_refused(labels, message):
    with pytest.raises(gs.InputError, match=message):
        gs.Study(VALUES, pd.DataFrame({"time": labels}, [*"abc"]))
