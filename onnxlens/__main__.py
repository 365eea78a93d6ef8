import sys

from onnxlens.cli import main

sys.exit(main())
