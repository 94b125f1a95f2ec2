import pytest

import corner_metadrive as cm


def test_a_request_in_seconds_is_about_the_measure_that_it_names(bundled):
    history = bundled.sample(1, risk="ttc")[0]
    by_ttc, by_p, recorded = bundled.fulfil([cm.Request(history, *asked) for asked in (("ttc", 0.9), ("p", 0.9), ())])
    assert (by_ttc.risk, by_ttc.target, by_p.risk, by_p.p, recorded.p) == ("ttc", 0.9, "pet", 0.9, None)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "typo", "value": 0.5}, "Unknown kind of request"),
        ({"value": 0.9}, "recorded future has no value"),
        ({"by": "pet", "value": 9}, "from 0 to 4"),
        ({"by": "pet", "value": 1, "risk": "ttc"}, "one risk measure"),
        ({"by": "p", "value": 0.5, "risk": "p"}, "Unknown risk"),
        ({"by": "p", "value": 0.5, "encounter": "bogus"}, "Unknown encounter"),
        ({"by": "p", "value": 0.5, "draw": -1}, "A draw"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(bundled, asked, message):
    with pytest.raises(cm.InputError, match=message):
        cm.Request(bundled.histories[0], **asked)
