from showtell.pipelines.printing import visible


def test_a_name_cannot_steer_the_terminal_and_other_scripts_stay():
    assert visible("a\x1b[2J\u202e4pm.exe") == r"a\x1b[2J\u202e4pm.exe"
    assert visible("סרטון é") == "סרטון é"
