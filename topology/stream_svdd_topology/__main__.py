from stream_svdd_topology.cli import main

if __name__ == "__main__":
    main()
