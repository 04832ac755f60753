#!/usr/bin/env python3
from _entry import run

if __name__ == '__main__':
    run('studio')
