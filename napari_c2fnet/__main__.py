from napari_c2fnet.cli import main

if __name__ == "__main__":
    main()
