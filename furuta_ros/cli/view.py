"""`furuta view`."""

from pathlib import Path

from furuta_ros.cli.command import argument, option
from furuta_ros.cli.options import OpensPage
from furuta_ros.cli.recording_options import ReadsRecordings
from furuta_ros.dashboard.port import require_page
from furuta_ros.policy.rig_choice import choose_rig


class View(OpensPage, ReadsRecordings):
    """Replay a recorded run in the browser.

    RECORDING is a bag (the folder that record:= makes), a CSV file or an .npz log.

    \b
    Example:
      furuta view runs/bag
    """

    recording: Path = argument()
    rig: Path | None = option("FILE")
    """A rig file, for the sizes to draw."""

    def run(self) -> None:
        require_page(self.web_port)
        run = self.read(self.recording)
        from furuta_ros.dashboard.replay import Playback

        replay = Playback(run, choose_rig(self.rig).params, self.web_port)
        try:
            self.serve(replay.page.address, replay.run)
        finally:
            replay.page.close("The replay has ended.")
