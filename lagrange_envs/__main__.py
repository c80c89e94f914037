from lagrange_envs.cli import main

if __name__ == "__main__":
    main()
