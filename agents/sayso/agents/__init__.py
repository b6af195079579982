"""The pipeline: audio → vad → utterances → features → features → scoring → scores → decision → decisions."""
